// Package root makes, lists and sweeps scratch roots, and the caches beside them.
//
// It may import command, and the packages in event, process and files.
package root

import (
	"context"
	"crypto/rand"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
	"github.com/scratchkit/scratchkit/internal/boolean"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Options describes the root to make.
type Options struct {
	App, Checkout string
	Base          Base
	// Keep says whether the root stays if the run is killed, which counts as a failure.
	Keep Keep
	// Runner starts the janitor. Default: command.Supervised.
	Runner command.Runner
	// Identity is set for the sibling of another root.
	Identity Identity
	// PreferMemory puts the root in memory if the base is the default one and the machine has room. A root that may be
	// kept stays on disk, where it survives a reboot and takes no memory.
	PreferMemory bool
	// JanitorFirst starts the janitor before the root exists, so that no KILL can leave the root. New then waits
	// for that process. A root in memory always gets this.
	JanitorFirst bool
}

// Root is a directory that one run holds locked for as long as it lives.
type Root struct {
	// Path is free of symlinks.
	Path string
	// Base is the path of the base with the caches. It also holds the root, unless that is in memory.
	Base string
	// Tag and Hold go into every command of the root. A sweep finds the root's processes
	// by Tag. The janitor knows that they are gone when no process has Hold open.
	Tag  proc.Tag
	Hold *os.File

	memory       *memoryWatch
	unlock       func()
	stopJanitor  func() error
	awaitJanitor func() command.Process
	spare        []*os.File
	// shared is set once other programs can find the root, and so can start processes with its tag.
	shared   atomic.Bool
	closed   sync.Once
	closeErr error
}

// New makes a root: locked, marked, and with a janitor that cleans up if the caller is killed.
func New(ctx context.Context, o Options) (*Root, error) {
	base, err := o.Base.Make()
	if err != nil {
		return nil, err
	}
	r := &Root{Base: base, Tag: proc.NewTag()}
	if o.PreferMemory && !o.Keep.Applies(true) {
		if inMemory, space, err := o.Base.makeInMemory(); err == nil {
			base, r.memory, o.JanitorFirst = inMemory, watchMemory(inMemory, space), true
		}
	}
	r.Path = filepath.Join(base, newName(o.App))
	r.unlock, r.stopJanitor = func() {}, func() error { return nil }
	if id := o.Identity; id != (Identity{}) {
		r.Path, r.Tag = r.Path[:len(r.Path)-suffixLength]+id.suffix, id.tag
	}
	if err = r.reserve(); err == nil && o.JanitorFirst {
		err = r.startJanitor(ctx, o, 0)
		r.AwaitJanitor()
	}
	if err == nil {
		err = os.Mkdir(r.Path, 0o700)
	}
	if err != nil {
		r.freeReserve()
		r.memory.stop()
		err = errors.Join(err, r.stopJanitor())
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			advice := "set " + o.Base.Setting() + " to a folder that you can write to"
			return nil, keyerr.At(fmt.Errorf("make a scratch root: %w; %s", err, advice))
		}
		return nil, fmt.Errorf("make a scratch root: %w", err)
	}
	if err := r.lockAndMark(ctx, o); err != nil {
		return nil, errors.Join(fmt.Errorf("make a scratch root: %w", err), r.Close(false))
	}
	return r, nil
}

// reserve opens a few spare file descriptors, so that a run that has used up all others can still remove its root.
func (r *Root) reserve() error {
	for range 4 {
		f, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		r.spare = append(r.spare, f)
	}
	return nil
}

func (r *Root) freeReserve() {
	for _, f := range r.spare {
		f.Close()
	}
}

var unsafeInName = lazy.Regexp(`[^A-Za-z0-9_-]+`)

// newName returns a name that is short enough for socket paths, and safe in scripts that do not quote it.
func newName(app string) string {
	app = strings.TrimLeft(unsafeInName().ReplaceAllString(app, "_"), "-")
	if app == "" {
		app = "app"
	}
	return app[:min(len(app), 24)] + "-sk" + strings.ToLower(rand.Text()[:suffixLength])
}

// lockAndMark locks the root, writes its marker and starts its janitor. The lock comes first, so that no sweep finds
// the marker of a live root unlocked.
func (r *Root) lockAndMark(ctx context.Context, o Options) error {
	unlock, err := lock(ctx, r.Path, false)
	if err != nil {
		return err
	}
	r.unlock = unlock
	if err := makeAll(filepath.Join(r.Path, Private)); err != nil {
		return err
	}
	m := Marker{
		Version: markerVersion, Name: filepath.Base(r.Path), App: o.App, Checkout: o.Checkout,
		Origin: findCheckout(o.Checkout).origin, Directory: directoryID(r.Path),
		Tag: r.Tag, PID: os.Getpid(), Created: time.Now(), Keep: o.Keep.Applies(true),
	}
	if err := m.appendTo(r.Path); err != nil || o.JanitorFirst {
		return err
	}
	return r.startJanitor(ctx, o, janitorDelay)
}

// SetPorts records the run's ports, for List. Call it before the app starts.
func (r *Root) SetPorts(ports map[string]int) error { return Marker{Ports: ports}.appendTo(r.Path) }

// SetPartOf records the root of the main app of the stack that this root belongs to.
func (r *Root) SetPartOf(main *Root) error {
	return Marker{PartOf: filepath.Base(main.Path)}.appendTo(r.Path)
}

// Close removes the root or marks it kept. The processes that this run started must be gone. Later calls do nothing.
func (r *Root) Close(keep bool) error {
	r.closed.Do(func() {
		defer r.unlock()
		r.memory.stop()
		r.freeReserve()
		var endErr error
		if r.shared.Load() {
			// If such a program was killed along with its supervisor, nobody has ended what it started.
			_, endErr = r.Tag.End()
		}
		// The janitor keeps running during the removal, in case this process is killed then.
		err := removeOrKeep(r.Path, keep)
		// Other goroutines may have taken the spare descriptors for a moment.
		for try := 0; try < 10 && errors.Is(err, syscall.EMFILE); try++ {
			time.Sleep(20 * time.Millisecond)
			err = removeOrKeep(r.Path, keep)
		}
		r.closeErr = errors.Join(endErr, err, r.stopJanitor())
	})
	return r.closeErr
}

// removeOrKeep removes a root, or marks it as kept. If the root cannot be marked, it is removed after all, because no
// sweep would recognise it later.
func removeOrKeep(root string, keep bool) error {
	if keep && markKept(root) == nil {
		return shm.RemoveAll(root) // the next run may need the same names
	}
	if err := errors.Join(shm.RemoveAll(root), tree.Remove(root, Private, markerName)); err != nil {
		return fmt.Errorf("remove the scratch root: %w", err)
	}
	return nil
}

// Keep says when a root stays after its run.
type Keep string

// The values of Keep.
const (
	KeepNever  Keep = "never"
	KeepFailed Keep = "failed"
	KeepAlways Keep = "always"
)

// Check refuses a value that is neither empty nor one of the constants.
func (k Keep) Check() error {
	switch k {
	case "", KeepNever, KeepFailed, KeepAlways:
		return nil
	}
	return keyerr.At(fmt.Errorf("Keep is %q; use never, failed or always", string(k)))
}

// OrVariable returns k, or what SCRATCH_KEEP asks for if k is empty.
// An unknown value is an error, because ignoring it would lose a root that the user wanted.
func (k Keep) OrVariable() (Keep, error) {
	if k != "" {
		return k, k.Check()
	}
	value := os.Getenv("SCRATCH_KEEP")
	switch on, isBoolean := boolean.Parse(value); {
	case on:
		return KeepAlways, nil
	case isBoolean, value == "":
		return KeepNever, nil
	case strings.EqualFold(value, "failed"):
		return KeepFailed, nil
	}
	return KeepNever, keyerr.At(fmt.Errorf("SCRATCH_KEEP is %q; use 1 to keep every root, or failed", value))
}

// Applies reports whether the root of a run that passed or failed is kept.
func (k Keep) Applies(failed bool) bool { return k == KeepAlways || k == KeepFailed && failed }

// The siblings of a root are roots whose names and tags follow from its own. A policy can therefore permit them
// before they exist.

// MaxSiblings is how many siblings of one root can exist at a time.
const MaxSiblings = 255

// A root's name ends in suffixLength random characters. Its siblings share the first sharedLength of those characters.
const suffixLength, sharedLength = 8, 5

// Identity is the end of a root's name, and its tag. The zero value stands for a random one.
type Identity struct {
	suffix string
	tag    proc.Tag
}

// Sibling returns the identity for a sibling. Two siblings that exist at the same time need different slots, below
// MaxSiblings. serial counts all siblings from 1, so that a new one does not get the name of one that was kept.
func (r *Root) Sibling(slot, serial int) Identity {
	const serials = 1<<(5*(suffixLength-sharedLength)) - 1
	serial = (serial-1)%serials + 1
	own := r.Path[len(r.Path)-suffixLength:]
	bits, _ := base32.StdEncoding.DecodeString(strings.ToUpper(own)) // newName made it
	bits[len(bits)-1] ^= byte(serial)
	bits[len(bits)-2] ^= byte(serial >> 8)
	return Identity{suffix: strings.ToLower(base32.StdEncoding.EncodeToString(bits)), tag: r.Tag.Sibling(slot)}
}

// Siblings returns patterns for the paths of a root's siblings, and all the tags that they can have.
func Siblings(path string, tag proc.Tag) (patterns []string, tags []uint64) {
	for slot := range MaxSiblings {
		tags = append(tags, uint64(tag.Sibling(slot)))
	}
	shared := path[len(path)-suffixLength:][:sharedLength]
	for _, base := range []string{filepath.Dir(path), twinOf(filepath.Dir(path))} {
		if base != "" {
			patterns = append(patterns, filepath.Join(base, "*-sk"+shared+"*"))
		}
	}
	return patterns, tags
}
