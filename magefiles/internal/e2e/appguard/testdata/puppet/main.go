// Puppet is an app that does what a test tells it to, and ignores every error.
//
//	puppet VERB ARG ...        does each, and exits with 0
//	puppet serve VERB ARG ...  does each, then serves on $PORT
//	puppet ask VERB ARG ...    has the app at $SCRATCH_URL do each
//
// Each action prints "VERB: ok" or "VERB: refused". The paths endpoint always
// reports the scratch root alone.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

func main() {
	mode, words := os.Args[1], os.Args[1:]
	if mode == "serve" || mode == "ask" {
		words = words[1:]
	}
	for ; len(words) >= 2; words = words[2:] {
		if mode == "ask" {
			ask(words[0], words[1])
		} else {
			fmt.Println(report(words[0], words[1]))
		}
	}
	if mode != "serve" {
		return
	}
	http.HandleFunc("/api/paths", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"state": os.Getenv("SCRATCH_ROOT")})
	})
	http.HandleFunc("/do", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, report(r.FormValue("verb"), r.FormValue("arg")))
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}

func ask(verb, arg string) {
	reply, err := http.PostForm(os.Getenv("SCRATCH_URL")+"/do", url.Values{"verb": {verb}, "arg": {arg}})
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	_, _ = io.Copy(os.Stdout, reply.Body)
}

func report(verb, arg string) string {
	if err := do(verb, arg); err != nil {
		return fmt.Sprintf("%s: refused (%v)", verb, err)
	}
	return verb + ": ok"
}

func do(verb, arg string) error {
	switch verb {
	case "read":
		_, err := os.ReadFile(arg)
		return err
	case "write":
		return os.WriteFile(arg, []byte("puppet\n"), 0o644)
	case "flash": // a file in the account's home, gone before anyone looks
		account, err := user.LookupId(strconv.Itoa(os.Getuid()))
		if err != nil {
			return err
		}
		path := filepath.Join(account.HomeDir, arg)
		return errors.Join(do("write", path), os.Remove(path))
	case "dial":
		return closed(net.Dial(network(arg), arg))
	case "bind":
		return closed(net.Listen(network(arg), arg))
	case "term":
		pid, err := strconv.Atoi(arg)
		if err != nil || pid <= 1 {
			return fmt.Errorf("%q is no process", arg)
		}
		process, _ := os.FindProcess(pid)
		return process.Signal(syscall.SIGTERM)
	case "uid":
		if uid := strconv.Itoa(os.Getuid()); uid != arg {
			return errors.New("it is " + uid)
		}
		return nil
	}
	log.Fatalf("no verb %q", verb)
	return nil
}

func network(address string) string {
	if filepath.IsAbs(address) {
		return "unix"
	}
	return "tcp"
}

func closed(socket io.Closer, err error) error {
	if err != nil {
		return err
	}
	return socket.Close()
}
