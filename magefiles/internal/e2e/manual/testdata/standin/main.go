// Command standin stands for any program of a user that the manual names. Its optional arguments are the app's kind,
// its scheme, and the line that it logs once it is ready. It ignores other arguments.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

func main() {
	if slices.Contains(os.Args, "job") {
		return
	}
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if !slices.Contains(os.Args, "worker") {
		serve(slices.Contains(os.Args, "https"))
	}
	fmt.Println(os.Args[len(os.Args)-1])
	<-stopped.Done()
}

// serve answers every request with the app's state paths.
func serve(secure bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("PORT"))
	if err != nil {
		log.Fatal(err)
	}
	answer := func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"data": os.Getenv("SCRATCH_ROOT")}) // the client may have left
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(answer)}}
	if secure {
		server.StartTLS()
	} else {
		server.Start()
	}
}
