// Guestbook keeps names in PostgreSQL and counts signatures in Redis. It calls
// their command-line clients, so that the example needs no modules. The clients
// find their passwords in the environment.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
)

func main() {
	if _, err := sql("create table if not exists guests (id serial, name text)", ""); err != nil {
		log.Fatal(err)
	}
	handle("GET /guests", func(*http.Request) ([]byte, error) {
		return sql("select name from guests order by id", "")
	})
	handle("POST /guests", func(r *http.Request) ([]byte, error) {
		if _, err := sql("insert into guests (name) values (:'name')", r.FormValue("name")); err != nil {
			return nil, err
		}
		return run("", "redis-cli", "-e", "-p", os.Getenv("CACHE_PORT"), "incr", "signatures")
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}

func handle(pattern string, answer func(*http.Request) ([]byte, error)) {
	http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "%s", body)
	})
}

func sql(query, name string) ([]byte, error) {
	return run(query, "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-v", "name="+name)
}

func run(input, program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	return out, nil
}
