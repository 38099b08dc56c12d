package stack

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A fakeApp records when its work began and ended.
type fakeApp struct {
	takes        time.Duration
	began, ended time.Time
	calls        int
	// needs are direct and indirect.
	needs []*fakeApp
}

func (a *fakeApp) work() {
	a.began, a.calls = time.Now(), a.calls+1
	time.Sleep(a.takes)
	a.ended = time.Now()
}

func randomGraph(random *rand.Rand) (g graph[*fakeApp], some []*fakeApp) {
	for range 1 + random.IntN(12) {
		a := &fakeApp{takes: time.Duration(1+random.IntN(9)) * time.Second}
		var direct []*fakeApp
		for _, earlier := range g.nodes {
			if random.IntN(4) == 0 {
				direct, a.needs = append(direct, earlier), append(append(a.needs, earlier), earlier.needs...)
			}
		}
		if g.add(a, direct); random.IntN(3) > 0 {
			some = append(some, a)
		}
	}
	return g, some
}

func TestAWalkStartsEachAppAsSoonAsThoseBeforeItAreDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(200) {
			g, some := randomGraph(rand.New(rand.NewPCG(seed, 0)))
			walk, waitsFor := g.up, func(a, other *fakeApp) bool { return slices.Contains(a.needs, other) }
			if seed%2 == 1 {
				walk, waitsFor = g.down, func(a, other *fakeApp) bool { return slices.Contains(other.needs, a) }
			}
			began := time.Now()
			walk(some, (*fakeApp).work)
			for _, a := range g.nodes {
				if !slices.Contains(some, a) {
					assert.Zero(t, a.calls, "seed %d", seed)
					continue
				}
				earliest := began
				for _, other := range some {
					if waitsFor(a, other) && other.ended.After(earliest) {
						earliest = other.ended
					}
				}
				assert.Equal(t, 1, a.calls, "seed %d", seed)
				assert.Equal(t, earliest, a.began, "seed %d", seed)
			}
		}
	})
}

func TestAnAlarmCancelsOnlyTheWorkUnderWay(t *testing.T) {
	var al alarms
	running, release := al.watch(t.Context())
	defer release()
	var raising sync.WaitGroup
	raising.Go(al.raise)
	raising.Wait()
	later, releaseLater := al.watch(t.Context())
	defer releaseLater()
	assert.Error(t, running.Err())
	assert.NoError(t, later.Err())
}
