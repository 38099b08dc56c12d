//go:build soak && linux

package soak

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// decoys are what no run and no sweep may touch.
type decoys struct {
	w         *world.World
	given     string
	beside    []string // in the base, and made to look like roots
	bystander *world.Proc
	before    map[string]world.Snapshot
}

func plantDecoys(w *world.World) *decoys {
	d := &decoys{w: w, given: w.Mkdir(w.Dir + "/given")}
	w.Write(d.given+"/deep/data.txt", "given data\n")
	unmarked, copied := w.Base+"/tenant-skunmarked", w.Base+"/tenant-skcopycopy"
	d.beside = []string{
		w.Mkdir(w.Base + "/my-notes"), w.Mkdir(unmarked), w.Mkdir(copied),
		w.Write(w.Base+"/tenant-skonlyfile", "a file\n"), w.Symlink(d.given, w.Base+"/tenant-sklinklink"),
	}
	w.Write(d.beside[0]+"/note.txt", "beside the roots\n")
	w.Write(unmarked+"/note.txt", "named like a root\n")
	w.Write(copied+"/.scratchkit/marker", `{"version":1,"name":"tenant-skoriginal","app":"tenant"}`+"\n")
	for _, dir := range d.beside[:3] {
		w.Age(dir) // old enough to pass for a half-made root
	}
	d.bystander = w.Start("tenant", "idle") // the same command line as every run's daemon
	return d
}

// at is a view of the world whose snapshots cover another path than the home.
func (d *decoys) at(t *testing.T, path string) *world.World {
	view := d.w.For(t)
	view.Home = path
	return view
}

func (d *decoys) record(t *testing.T) {
	d.before = map[string]world.Snapshot{}
	for _, path := range append([]string{d.w.Home, d.given}, d.beside...) {
		d.before[path] = d.at(t, path).Snapshot()
	}
}

func (d *decoys) check(t *testing.T) {
	for path, before := range d.before {
		assert.Empty(t, d.at(t, path).Changes(before), "decoys changed in %s", path)
	}
	assert.False(t, d.bystander.Exited(), "a process of no run was ended")
}

func (d *decoys) realRoots() []string {
	return slices.DeleteFunc(d.w.Roots(), func(path string) bool { return slices.Contains(d.beside, path) })
}

// lastSweep runs once the toolkit's own processes have finished. A root whose
// run died before it wrote the marker is spared for a minute; such roots are
// dated back instead, and counted.
func (s *soak) lastSweep(t *testing.T, d *decoys) (halfMade int) {
	world.Eventually(t, func() error {
		for _, p := range s.w.Processes() {
			if strings.Contains(p.Args, roleFlag) {
				return fmt.Errorf("still running: %+v", p)
			}
		}
		return nil
	})
	for _, root := range d.realRoots() {
		if marker, _ := os.ReadFile(root + "/.scratchkit/marker"); len(marker) == 0 {
			s.w.Age(root)
			halfMade++
		}
	}
	s.sweep(t, "sweep")
	return halfMade
}

// checkNothingLeft does not wait: the sweep has returned.
func (s *soak) checkNothingLeft(t *testing.T, d *decoys) {
	processes := slices.DeleteFunc(s.w.Processes(), func(p world.Process) bool { return p.PID == d.bystander.PID })
	assert.Empty(t, processes, "processes left")
	assert.Empty(t, d.realRoots(), "roots left")
	assert.Empty(t, s.w.Leases(), "leases left")
	temporary, err := os.ReadDir(s.w.Tmp)
	assert.NoError(t, err)
	assert.Empty(t, temporary, "files left in the caller's TMPDIR")
}

// checkNoPortShared compares the times for which the suites had their ports, restarts included.
func (s *soak) checkNoPortShared(t *testing.T) {
	last := map[string]*run{}
	runs := slices.Concat(s.runs, s.detached)
	slices.SortFunc(runs, func(a, b *run) int { return a.from.Compare(b.from) })
	for _, r := range runs {
		for _, port := range r.ports {
			if other := last[port]; other != nil && !r.from.After(other.to) {
				t.Errorf("port %s: %s had it at %s, and %s until %s", port,
					r.root, r.from.Format(time.StampMicro), other.root, other.to.Format(time.StampMicro))
			}
			last[port] = r
		}
	}
	assert.NotEmpty(t, last, "no suite named its ports")
}

// checkNoLiveRootSwept checks that no sweep named the root of a run that was not killed.
func (s *soak) checkNoLiveRootSwept(t *testing.T) {
	for _, r := range slices.Concat(s.runs, s.detached) {
		if !r.killed() && slices.Contains(s.swept, r.root) {
			t.Errorf("a sweep removed the root of a run that was not killed\n%s", r.result)
		}
	}
}
