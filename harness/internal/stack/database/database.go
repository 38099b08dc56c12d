// Package database hands out copies of a service's data, one for each test.
//
// No copy is made on the service's own server, which tests may have changed, may be connected to, or may restart.
// Copies come from clones of that server, which boot only when a copy is asked for. If the service can copy a database,
// one clone holds many copies of its own database. Otherwise each copy is a clone.
//
// Of the packages that run a stack it imports only plan.
package database

import (
	"context"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// A Clone is a server that has the service's data as it was when the stack was first ready, and no client.
type Clone struct {
	DSN, Root string
	// RunClient runs the client of plan.Databases until it exits or ctx ends. template is the name of DSN's database.
	RunClient func(ctx context.Context, template string, input, output *os.File) error
}

// Boot boots a clone, calls use and stops the clone. The context that use gets ends if the clone crashes.
type Boot func(ctx context.Context, use func(context.Context, Clone) error) error

// copiesPerServer bounds the tests that share one server, so that each can open several of the connections that the
// server permits. More tests at once get another server.
const copiesPerServer = 20

// A Source makes the copies of one service. It is safe for concurrent use.
type Source struct {
	life context.Context
	boot Boot
	// scripts is nil if each copy is a clone.
	scripts *plan.Databases

	mu sync.Mutex
	// pools are those that take new requests. held counts the requests and unkept copies of each pool, retired or not.
	pools []*pool
	held  map[*pool]int
	// kept stops the clones that last until the next reset.
	kept []func()
}

// NewSource returns a source whose clones all stop when life ends. It starts nothing.
func NewSource(life context.Context, service *plan.App, dsn string, boot Boot) *Source {
	s := &Source{life: life, boot: boot, held: map[*pool]int{}}
	if _, name := splitDSN(dsn); name != "" {
		s.scripts = service.Databases
	}
	return s
}

// splitDSN returns the name of the database, if the DSN is a URL that has it as its path.
func splitDSN(dsn string) (_ *url.URL, name string) {
	address, err := url.Parse(dsn)
	if err != nil || address.Host == "" || address.Query().Has("dbname") {
		return nil, ""
	}
	return address, strings.TrimPrefix(address.Path, "/")
}

// Copy returns the DSN of a new copy. ctx bounds only the wait. The copy lasts until drop is called or, with keep,
// until the next [Source.Reset]. drop does not wait, and does nothing with keep.
func (s *Source) Copy(ctx context.Context, keep bool) (dsn string, drop func(), err error) {
	if s.scripts == nil {
		return s.cloneServer(ctx, keep)
	}
	p := s.join()
	taken, err := p.take(ctx)
	if err != nil {
		s.leave(p)
		return "", nil, err
	}
	if keep {
		s.leave(p)
		return p.dsn(taken.name), func() {}, nil
	}
	return p.dsn(taken.name), sync.OnceFunc(func() {
		p.discard(taken)
		s.leave(p)
	}), nil
}

// join returns a pool that has room for one more test.
func (s *Source) join() *pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pools = slices.DeleteFunc(s.pools, (*pool).hasEnded)
	i := slices.IndexFunc(s.pools, func(p *pool) bool { return s.held[p] < copiesPerServer })
	if i < 0 {
		i, s.pools = len(s.pools), append(s.pools, startPool(s.life, s.boot, s.scripts))
	}
	s.held[s.pools[i]]++
	return s.pools[i]
}

func (s *Source) leave(p *pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[p]--; s.held[p] > 0 {
		return
	}
	delete(s.held, p)
	if !slices.Contains(s.pools, p) {
		p.stop()
	}
}

func (s *Source) cloneServer(ctx context.Context, keep bool) (dsn string, drop func(), err error) {
	life, stop := context.WithCancel(s.life)
	ready, failed := make(chan string, 1), make(chan error, 1)
	go func() {
		defer stop()
		failed <- s.boot(life, func(ctx context.Context, clone Clone) error {
			ready <- clone.DSN
			<-ctx.Done()
			return context.Cause(ctx)
		})
	}()
	select {
	case err := <-failed:
		return "", nil, err
	case <-ctx.Done():
		stop()
		return "", nil, context.Cause(ctx)
	case dsn = <-ready:
	}
	if !keep {
		return dsn, stop, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = append(s.kept, stop)
	return dsn, func() {}, nil
}

// Reset ends the copies that were kept, and makes later copies come from a new clone: a seed may have changed, and a
// test may have changed what databases share, such as roles. A copy that has not been dropped yet stays usable.
func (s *Source) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stop := range s.kept {
		stop()
	}
	for _, p := range s.pools {
		if s.held[p] == 0 {
			p.stop()
		}
	}
	s.pools, s.kept = nil, nil
}
