package tree

import (
	"runtime"
	"sync"
)

// batch is how many entries of a folder one worker takes at a time.
const batch = 64

// workers limits the extra goroutines of a recursive walk. When all are busy, the caller does the work itself, so the
// walk cannot deadlock and holds few descriptors.
type workers chan struct{}

func newWorkers() workers { return make(workers, min(runtime.GOMAXPROCS(0), 8)-1) }

// Each calls do for 0 to n-1, on several processors, and stops at the first error.
func Each(n int, do func(i int) error) error { return newWorkers().each(n, false, do) }

// each calls do for 0 to n-1 and returns the first error. It stops at that error unless keepGoing is set.
func (w workers) each(n int, keepGoing bool, do func(i int) error) error {
	var (
		mu      sync.Mutex
		next    int
		first   error
		started sync.WaitGroup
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
				case w <- struct{}{}:
					started.Go(func() { work(); <-w })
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
	started.Wait()
	return first
}
