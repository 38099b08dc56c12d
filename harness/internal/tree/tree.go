// Package tree copies, removes and hands over folder trees. It follows no link
// below the top, and what changes a tree crosses no mount.
package tree

import (
	"runtime"
	"sync"
)

// batch is how many entries of a folder one worker takes at a time.
const batch = 64

// crew lends goroutines to a recursive walk. With none idle the caller does
// the work itself, so the walk cannot deadlock and holds few descriptors.
type crew chan struct{}

func newCrew() crew { return make(crew, min(runtime.GOMAXPROCS(0), 8)-1) }

// each calls do for 0 to n-1 and returns the first error. Only with
// keepGoing does it carry on past one.
func (c crew) each(n int, keepGoing bool, do func(i int) error) error {
	var (
		mu      sync.Mutex
		next    int
		first   error
		helpers sync.WaitGroup
	)
	size := max(1, min(batch, n/16))
	take := func(err error) (from, to int) {
		mu.Lock()
		defer mu.Unlock()
		if first == nil {
			first = err
		}
		if first != nil && !keepGoing {
			next = n
		}
		from, next = next, min(next+size, n)
		return from, next
	}
	var work func()
	work = func() {
		for from, to := take(nil); from < to; {
			if to < n {
				select {
				case c <- struct{}{}:
					helpers.Go(func() { work(); <-c })
				default:
				}
			}
			var failed error
			for i := from; i < to && (failed == nil || keepGoing); i++ {
				if err := do(i); failed == nil {
					failed = err
				}
			}
			from, to = take(failed)
		}
	}
	work()
	helpers.Wait()
	return first
}
