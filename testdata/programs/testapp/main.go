// Command testapp is a server for the harness's tests, which misbehaves on
// request, and as `testapp get PATH` its client.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

func main() {
	log.SetFlags(0)
	host := flag.String("host", "127.0.0.1", "the address to listen on")
	port := flag.String("port", os.Getenv("PORT"), "the port to listen on")
	delay := flag.Duration("delay", 0, "how long to wait before listening")
	flood := flag.Int("flood", 0, "how many MiB to log before listening")
	flag.Parse()
	if flag.Arg(0) == "get" {
		get(flag.Arg(1))
		return
	}

	line := append(bytes.Repeat([]byte("x"), 1023), '\n')
	for mib := bytes.Repeat(line, 1024); *flood > 0; *flood-- {
		if _, err := os.Stdout.Write(mib); err != nil {
			log.Fatal(err)
		}
	}
	time.Sleep(*delay)
	listener, err := net.Listen("tcp", net.JoinHostPort(*host, *port))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("testapp listening on %s", listener.Addr())
	log.Fatal(http.Serve(listener, routes()))
}

func routes() http.Handler {
	mux, root := http.NewServeMux(), os.Getenv("SCRATCH_ROOT")
	for path, text := range map[string]string{"/healthz": "ok", "/root": root, "/pid": strconv.Itoa(os.Getpid())} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}
	mux.HandleFunc("/env/{name}",
		func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, os.Getenv(r.PathValue("name"))) })
	mux.HandleFunc("/file/{name...}", func(w http.ResponseWriter, r *http.Request) {
		data, err := os.ReadFile(filepath.Join(root, r.PathValue("name")))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
		_, _ = w.Write(data)
	})
	mux.HandleFunc("/write", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, os.WriteFile(r.FormValue("path"), []byte("written"), 0o644))
	})
	mux.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { log.Fatal("testapp was told to exit") })
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		pause, _ := time.ParseDuration(r.FormValue("pause"))
		for spaces := bytes.Repeat([]byte(" "), 4096); r.Context().Err() == nil; time.Sleep(pause) {
			_, _ = w.Write(spaces)
			_ = http.NewResponseController(w).Flush()
		}
	})
	return mux
}

func get(path string) {
	client := http.Client{Transport: new(http.Transport)} // no proxy
	reply, err := client.Get(os.Getenv("SCRATCH_URL") + path)
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	if _, err := io.Copy(os.Stdout, reply.Body); err != nil || reply.StatusCode != http.StatusOK {
		log.Fatal(reply.Status, err)
	}
	fmt.Println()
}
