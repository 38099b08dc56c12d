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
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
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
	// files is nil if the server copies the files itself.
	files *recycler

	// Each of the spareCopies places is in orders, with a worker, or in spares.
	orders chan struct{}
	spares chan spare
	drops  chan dbCopy
	serial atomic.Int64
}

// A dbCopy is one copy on a pool's server.
type dbCopy struct {
	// dir is the directory that the script Create has named, if any, and files is the set that was lent to it.
	name, dir string
	files     *snapshot.Dir
}

func (c dbCopy) expand(script string) string {
	return strings.NewReplacer("$COPY", c.name, "$DIR", filepath.Base(c.dir)).Replace(script)
}

// A spare is a copy that nobody has yet, or the reason why it could not be made.
type spare struct {
	dbCopy
	err error
}

func startPool(life context.Context, boot Boot, scripts *plan.Databases) *pool {
	ctx, stop := context.WithCancel(life)
	p := &pool{
		scripts: scripts, stop: stop, ended: make(chan struct{}),
		orders: make(chan struct{}, spareCopies), spares: make(chan spare, spareCopies), drops: make(chan dbCopy),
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

// take waits for a copy.
func (p *pool) take(ctx context.Context) (dbCopy, error) {
	select {
	case next := <-p.spares:
		p.orders <- struct{}{}
		return next.dbCopy, next.err
	case <-p.ended:
		return dbCopy{}, p.err
	case <-ctx.Done():
		return dbCopy{}, context.Cause(ctx)
	}
}

// discard has a copy dropped.
func (p *pool) discard(c dbCopy) {
	go func() {
		select {
		case p.drops <- c:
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
	sessions := make([]session, spareCopies)
	for i := range sessions {
		sessions[i].pool = p
		defer sessions[i].close()
	}
	dir, err := sessions[0].run(ctx, p.scripts.Prepare)
	if err == nil {
		p.files, err = newRecycler(ctx, clone.Root, dir)
	}
	if err != nil {
		return fmt.Errorf("make %s a template: %w", p.template, err)
	}
	if p.files != nil {
		defer p.files.image.Close()
	}
	var workers sync.WaitGroup
	for i := range sessions {
		p.orders <- struct{}{}
		workers.Go(func() { p.work(ctx, &sessions[i]) })
	}
	workers.Wait()
	return context.Cause(ctx)
}

func (p *pool) work(ctx context.Context, s *session) {
	for {
		select {
		case old := <-p.drops: // first, so that the next copy can have its files
			p.drop(ctx, s, old)
			continue
		default:
		}
		select {
		case <-ctx.Done():
			return
		case old := <-p.drops:
			p.drop(ctx, s, old)
		case <-p.orders:
			made, err := p.create(ctx, s)
			if err != nil {
				err = fmt.Errorf("copy %s: %w", p.template, err)
			}
			if ctx.Err() == nil {
				p.spares <- spare{made, err}
			}
		}
	}
}

func (p *pool) create(ctx context.Context, s *session) (c dbCopy, err error) {
	c.name = p.nextName()
	// An attempt that was cut short may have made the database.
	script := c.expand(p.scripts.Create)
	c.dir, err = s.runAndRetry(ctx, script, c.expand(p.scripts.Drop)+"\n"+script)
	if err == nil && p.files != nil {
		c.files, err = p.files.lend(ctx, c.dir)
	}
	if err != nil {
		p.drop(ctx, s, c)
	}
	return c, err
}

// drop reports nothing. A copy that cannot be dropped, as one with a prepared transaction, goes when the clone stops.
func (p *pool) drop(ctx context.Context, s *session, c dbCopy) {
	script := c.expand(p.scripts.Drop)
	drop := func() error {
		_, err := s.runAndRetry(ctx, script, script)
		return err
	}
	if c.files == nil {
		_ = drop()
		return
	}
	p.files.reclaim(c.files, c.dir, drop)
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

// runAndRetry runs script, and then retry each time the client ends, because any test may end every connection to its
// server.
func (s *session) runAndRetry(ctx context.Context, script, retry string) (dir string, err error) {
	const maxRetries = 10
	dir, err = s.run(ctx, script)
	for i := 0; i < maxRetries && errors.Is(err, errClientEnded); i++ {
		dir, err = s.run(ctx, retry)
	}
	return dir, err
}

// run runs a script. A script that succeeds prints nothing, or only a line that names a directory.
func (s *session) run(ctx context.Context, script string) (dir string, _ error) {
	const marker = "end-of-script"
	if s.end == nil {
		if err := s.start(ctx); err != nil {
			return "", err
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
		if named, ok := strings.CutPrefix(line, "directory: "); ok && err == nil {
			dir = filepath.Clean(strings.TrimSpace(named))
			continue
		}
		if printed.WriteString(line); err != nil {
			err, s.end = s.end(), nil
			why := cmp.Or(strings.TrimSpace(printed.String()), fmt.Sprint(err))
			return "", cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %s", errClientEnded, why))
		}
	}
	if printed.Len() > 0 {
		return "", errors.New(strings.TrimSpace(printed.String()))
	}
	return dir, nil
}
