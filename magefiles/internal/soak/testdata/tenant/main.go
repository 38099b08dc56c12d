//go:build linux

// Command tenant is the soak's untidy app (serve), the job before it (seed), its suite (check), and a process that
// only waits (idle).
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness"
)

func main() {
	log.SetFlags(0)
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "idle":
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(24 * time.Hour)
	case len(args) > 0 && args[0] == "serve":
		log.Fatal(serve(args[1:]))
	case len(args) > 0 && args[0] == "seed":
		if err := seed(args[1:]); err != nil {
			log.Fatal(err)
		}
	case len(args) >= 3 && args[0] == "check":
		if err := check(args[1], args[2], strings.Join(args[3:], "")); err != nil {
			say("fault", err)
			os.Exit(1)
		}
		say("done")
	default:
		log.Fatal("usage: tenant idle | serve|seed LINK_TARGET... | check DURATION ACTION [VERSION]")
	}
}

// lockLinks leaves things that are hard to clean up: a read-only folder, with links that lead out of the root.
func lockLinks(root string, targets []string) (locked string, err error) {
	if locked, err = os.MkdirTemp(root, "locked"); err != nil {
		return "", err
	}
	for i, target := range targets {
		err = errors.Join(err, os.Symlink(target, filepath.Join(locked, fmt.Sprint(i))))
	}
	return locked, errors.Join(err, os.Chmod(locked, 0o500))
}

// serve also leaves a daemon that ignores TERM.
func serve(targets []string) error {
	root := os.Getenv("SCRATCH_ROOT")
	locked, err := lockLinks(root, targets)
	daemon := exec.Command("tenant", "idle")
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(err, daemon.Start()); err != nil {
		return err
	}
	code, _ := os.ReadFile(os.Getenv("CODE")) // only a live stack has a build
	version := os.Getenv("SETTING") + string(code)
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, path := range []string{locked, root + "/seed/note.txt", os.Getenv("FLEET_MODELS_DIR")} {
			if _, err := os.Stat(path); err != nil {
				http.Error(w, err.Error(), http.StatusGone)
				return
			}
		}
		fmt.Fprint(w, root, version)
	})
	failed := make(chan error)
	// The probed port comes last, so that both are open once the app is ready.
	for _, name := range []string{"PORT_ADMIN", "PORT"} {
		listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv(name))
		if err != nil {
			return err
		}
		go func() { failed <- http.Serve(listener, answer) }()
	}
	return <-failed
}

// check verifies, for the given duration, that both ports lead to this run's app, in that version, and that its
// files are there.
func check(duration, action, version string) error {
	hold, err := time.ParseDuration(duration)
	if err != nil {
		return err
	}
	root, ports := os.Getenv("SCRATCH_ROOT"), []string{os.Getenv("SCRATCH_PORT"), os.Getenv("SCRATCH_PORT_ADMIN")}
	for end := time.Now().Add(hold); ; time.Sleep(20 * time.Millisecond) {
		say("holds", root, ports[0], ports[1])
		for _, port := range ports {
			if got, err := ask(port); err != nil || got != root+version {
				//nolint:errorlint // err may be nil
				return fmt.Errorf("port %s answers %q (%v), not %s", port, got, err, root+version)
			}
		}
		if err := checkSeed(); err != nil {
			return err
		}
		switch {
		case action == "reset":
			if err := reset(); err != nil {
				return err
			}
			action = ""
		case action == "outage":
			if err := outage(ports); err != nil {
				return err
			}
			action = ""
		case action == "restart":
			if out, err := exec.Command("scratch", "restart").CombinedOutput(); err != nil {
				return fmt.Errorf("restart: %w: %q", err, out)
			}
			action = ""
		case time.Now().After(end):
			return nil
		}
	}
}

// outage stops the app and starts it again. No other run may get its ports meanwhile, and its data must stay.
func outage(ports []string) error {
	app, err := harness.Attach()
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(app.Path("row"), nil, 0o644), app.Halt(context.Background())); err != nil {
		return err
	}
	for _, port := range ports {
		if got, err := ask(port); !errors.Is(err, syscall.ECONNREFUSED) {
			//nolint:errorlint // err may be nil
			return fmt.Errorf("port %s of a stopped app answers %q (%v)", port, got, err)
		}
	}
	if err := app.Resume(context.Background()); err != nil {
		return err
	}
	return os.Remove(app.Path("row"))
}

func ask(port string) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://127.0.0.1:" + port)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

// say starts each line with the time, by which the soak tells what came before a kill.
func say(words ...any) { fmt.Println(append([]any{time.Now().UnixNano()}, words...)...) }
