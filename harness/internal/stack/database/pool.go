package database

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// spareCopies is how many copies a pool makes before they are asked for. It has as many workers.
const spareCopies = 4

// A pool makes and drops copies on one clone, in the background.
type pool struct {
	scripts *plan.Databases
	stop    func()
	// ended is closed when the clone has stopped, and err then says why.
	ended chan struct{}
	err   error

	// These are set before the first copy is made.
	clone    Clone
	address  *url.URL
	template string

	// Each of the spareCopies places is in orders, with a worker, or in spares.
	orders chan struct{}
	spares chan spare
	drops  chan string
	serial atomic.Int64
}

// A spare is a copy that nobody has yet, or the reason why it could not be made.
type spare struct {
	name string
	err  error
}

func startPool(life context.Context, boot Boot, scripts *plan.Databases) *pool {
	ctx, stop := context.WithCancel(life)
	p := &pool{
		scripts: scripts, stop: stop, ended: make(chan struct{}),
		orders: make(chan struct{}, spareCopies), spares: make(chan spare, spareCopies), drops: make(chan string),
	}
	go func() {
		defer stop()
		p.err = boot(ctx, p.serve)
		close(p.ended)
	}()
	return p
}

func (p *pool) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// take waits for a copy, and returns its name.
func (p *pool) take(ctx context.Context) (string, error) {
	select {
	case next := <-p.spares:
		p.orders <- struct{}{}
		return next.name, next.err
	case <-p.ended:
		return "", p.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// discard has a copy dropped.
func (p *pool) discard(name string) {
	go func() {
		select {
		case p.drops <- name:
		case <-p.ended:
		}
	}()
}

func (p *pool) nextName() string { return "scratch_copy_" + strconv.FormatInt(p.serial.Add(1), 10) }

func (p *pool) dsn(name string) string {
	address := *p.address
	address.Path, address.RawPath = "/"+name, ""
	return address.String()
}

// serve works on a clone until ctx ends.
func (p *pool) serve(ctx context.Context, clone Clone) error {
	p.clone = clone
	p.address, p.template = splitDSN(clone.DSN)
	first := session{pool: p}
	err := first.run(ctx, p.scripts.Prepare)
	if first.close(); err != nil {
		return fmt.Errorf("make %s a template: %w", p.template, err)
	}
	var workers sync.WaitGroup
	for range spareCopies {
		p.orders <- struct{}{}
		workers.Go(func() { p.work(ctx) })
	}
	workers.Wait()
	return context.Cause(ctx)
}

func (p *pool) work(ctx context.Context) {
	s := session{pool: p}
	defer s.close()
	// A test may end every connection to its server, and so the session. The second attempt starts another.
	run := func(script string, name func() string) (last string, err error) {
		for range 2 {
			last = name()
			if err = s.run(ctx, strings.ReplaceAll(script, "$COPY", last)); !errors.Is(err, errClientEnded) {
				break
			}
		}
		return last, err
	}
	for {
		select {
		case <-ctx.Done():
			return
		case name := <-p.drops:
			// A copy that cannot be dropped, as one with a prepared transaction, goes when the clone stops.
			_, _ = run(p.scripts.Drop, func() string { return name })
		case <-p.orders:
			name, err := run(p.scripts.Create, p.nextName)
			if err != nil {
				err = fmt.Errorf("copy %s: %w", p.template, err)
			}
			if ctx.Err() == nil {
				p.spares <- spare{name, err}
			}
		}
	}
}

var errClientEnded = errors.New("the client has ended")

// A session is a client that stays connected, because starting one takes longer than copying a small database.
// The client starts with the first script.
type session struct {
	pool   *pool
	input  *os.File
	output *bufio.Reader
	// end ends the client, and returns its failure. It is nil while no client runs.
	end func() error
}

func (s *session) start(outer context.Context) error {
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, stdin.Close(), input.Close())
	}
	ctx, cancel := context.WithCancel(outer)
	result := make(chan error, 1)
	go func() {
		result <- s.pool.clone.RunClient(ctx, s.pool.template, stdin, stdout)
		_, _ = stdin.Close(), stdout.Close() // this ends a write to the client, and a read from it
	}()
	s.input, s.output = input, bufio.NewReader(output)
	s.end = func() error {
		defer output.Close()
		input.Close()
		cancel()
		return <-result
	}
	return nil
}

func (s *session) close() {
	if s.end != nil {
		_ = s.end() // it was told to end
		s.end = nil
	}
}

// run runs a script. A script that succeeds prints nothing.
func (s *session) run(ctx context.Context, script string) error {
	const marker = "end-of-script"
	if s.end == nil {
		if err := s.start(ctx); err != nil {
			return err
		}
	}
	// A write fails only if the client has ended, which the read then shows.
	_, _ = io.WriteString(s.input, script+"\n"+s.pool.scripts.Echo+" "+marker+"\n")
	var printed strings.Builder
	for {
		line, err := s.output.ReadString('\n')
		if strings.TrimSpace(line) == marker {
			break
		}
		if printed.WriteString(line); err != nil {
			err, s.end = s.end(), nil
			why := cmp.Or(strings.TrimSpace(printed.String()), fmt.Sprint(err))
			return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %s", errClientEnded, why))
		}
	}
	if printed.Len() > 0 {
		return errors.New(strings.TrimSpace(printed.String()))
	}
	return nil
}
