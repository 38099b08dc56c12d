// Command rig is the benchmarks' server, suite, minimal driver and stopwatch.
// It prints each measure as a line "NAME=NANOSECONDS".
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"
)

const usage = `usage:
  rig serve            listen on $PORT after $DELAY, and answer with the time of that
  rig lag              print how long ago the server began to listen
  rig drive SUITE...   start the server, poll it every millisecond, run the suite, kill the server
  rig time COMMAND...  print how long the command takes`

func main() {
	began := time.Now()
	err := errors.New(usage)
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "serve":
		err = serve()
	case len(args) == 1 && args[0] == "lag":
		var listened time.Time
		if listened, err = ask(); err == nil {
			fmt.Printf("\nlag=%d\n", began.Sub(listened))
		}
	case len(args) > 1 && args[0] == "drive":
		err = drive(args[1:])
	case len(args) > 1 && args[0] == "time":
		cmd := command(args[1:]...)
		began = time.Now()
		if err = cmd.Run(); err == nil {
			fmt.Printf("\ntime=%d\n", time.Since(began))
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

func command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

// address takes SCRATCH_PORT first, which is what a suite gets.
func address() string {
	if port := os.Getenv("SCRATCH_PORT"); port != "" {
		return "127.0.0.1:" + port
	}
	return "127.0.0.1:" + os.Getenv("PORT")
}

func serve() error {
	delay, err := time.ParseDuration(os.Getenv("DELAY"))
	if err != nil {
		return err
	}
	time.Sleep(delay)
	listener, err := net.Listen("tcp", address())
	if err != nil {
		return err
	}
	listened := time.Now().UnixNano()
	answer := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, listened) }
	return http.Serve(listener, http.HandlerFunc(answer))
}

func ask() (time.Time, error) {
	reply, err := http.Get("http://" + address())
	if err != nil {
		return time.Time{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return time.Time{}, err
	}
	nanos, err := strconv.ParseInt(string(body), 10, 64)
	return time.Unix(0, nanos), err
}

func drive(suite []string) error {
	server := command("rig", "serve")
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	for _, err := ask(); err != nil; _, err = ask() {
		time.Sleep(time.Millisecond)
	}
	return command(suite...).Run()
}
