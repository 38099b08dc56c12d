// Command platform-server is the example app: it backs up a vault of notes, on
// a schedule and on request, and restores it.
//
// It keeps archives in the home "backups" and word counts in the home "models".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/platform/homes"
)

type options struct {
	product, vault, dist string
	port                 int
	schedule             time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.product, "product", "backup", "the name shown on the page")
	flag.IntVar(&o.port, "port", 0, "the port on 127.0.0.1; 0 picks a free one")
	flag.StringVar(&o.vault, "vault", "", "the `folder` to back up (required)")
	flag.StringVar(&o.dist, "dist", "", "the `folder` that holds the page")
	flag.Func("backup-schedule", "the `duration` between backups, such as 30s; empty or 0 for none",
		func(text string) (err error) {
			o.schedule = 0
			if text != "" {
				o.schedule, err = time.ParseDuration(text)
			}
			if o.schedule < 0 {
				return errors.New("it must not be negative")
			}
			return err
		})
	flag.Parse()
	if o.vault == "" || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "platform-server needs --vault, and takes only flags")
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	paths, err := homes.Resolve("FLEET", "backups", "models")
	if err != nil {
		return err
	}
	if paths["vault"], err = filepath.Abs(o.vault); err != nil {
		return err
	}
	vault, err := os.OpenRoot(paths["vault"])
	if err != nil {
		return fmt.Errorf("--vault must be a folder: %w", err)
	}
	defer vault.Close()
	backups := &store{vault: vault, dir: paths["backups"]}

	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.port)))
	if err != nil {
		return err
	}
	log.Printf("%s listening on http://%s", o.product, listener.Addr())

	server := &http.Server{Handler: routes(o, paths, backups), ReadHeaderTimeout: 10 * time.Second}
	var work sync.WaitGroup
	if o.schedule > 0 {
		work.Go(func() { backups.every(ctx, o.schedule) })
	}
	work.Go(func() {
		<-ctx.Done()
		// Shutdown alone would wait seconds for a browser's spare connection.
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	})
	err = server.Serve(listener)
	stop()
	work.Wait()
	backups.finish()
	if !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	log.Print("stopped")
	return nil
}
