// Package member is one test binary that is both the apps of a stack and their Go suite.
package member

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	if !slices.Contains(os.Args, "serve") {
		os.Exit(m.Run())
	}
	if err := serve(os.Args[2:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// serve answers on $PORT until TERM. With the option stdin it also ends when its input does, as esbuild does.
func serve(options []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if slices.Contains(options, "stdin") {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			fmt.Println("stdin has ended")
			os.Exit(0)
		}()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("PORT"))
	if err != nil {
		return err
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes()}}
	if slices.Contains(options, "tls") {
		server.StartTLS()
	} else {
		server.Start()
	}
	<-ctx.Done()
	fmt.Println("stopping")
	return os.WriteFile(filepath.Join(os.Getenv("SCRATCH_ROOT"), "at-exit.txt"), []byte("written at exit"), 0o600)
}

func routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/say/{text}", func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.PathValue("text")) })
	mux.HandleFunc("/paths", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"home": %q}`, os.Getenv("HOME"))
	})
	mux.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "app.example" && r.Header.Get("X-Port") == os.Getenv("PORT") {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	mux.HandleFunc("/call", func(w http.ResponseWriter, r *http.Request) {
		if err := get(os.ExpandEnv(r.FormValue("url"))); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	})
	return mux
}

func get(url string) error {
	reply, err := http.Get(url)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, reply.Status)
	}
	return nil
}

// TestWebhook has the app call a server that the suite runs.
func TestWebhook(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer hook.Close()
	if err := get(os.Getenv("SCRATCH_URL") + "/call?url=" + hook.URL); err != nil {
		t.Fatal(err)
	}
}

// TestWipe swallows its error, as a clean-up does.
func TestWipe(*testing.T) {
	if conn, err := net.Dial("tcp", os.Getenv("DATABASE_ADDRESS")); err == nil {
		conn.Close()
	}
}

// TestLogin finds the home as many command-line clients do, in the user database.
func TestLogin(t *testing.T) {
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	_ = os.WriteFile(filepath.Join(account.HomeDir, ".clientrc"), []byte("token"), 0o600)
}
