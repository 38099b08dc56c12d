// Package snapshot keeps directory trees in a file, and puts them back exactly, writing only what has changed.
//
// A [Draft] copies trees into an [Image], which is one file and never changes. A [Dir] is a directory in use. It
// remembers the inode and the change time of each entry that it has saved or restored, so the next restore passes an
// untouched entry with one lstat. No process may use a directory while it is saved or restored.
//
// A [Key] names an image after all that went into it.
package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// How many images of one app stay in the base. Two of one config let a developer switch between two branches.
const keptOfConfig, keptOfApp = 2, 8

const imageSuffix = ".image"

// Slot is the place in the base for the image of one key. No sweep removes it until Close.
type Slot struct {
	cache       *root.Cache
	app, config string
}

// OpenSlot makes or finds a slot. config and content are hashes of keys.
func OpenSlot(ctx context.Context, base root.Base, checkout, app, config, content string) (*Slot, error) {
	// No app has a + in its name, so one app's prefix never matches another's slots.
	s := &Slot{app: app + "+", config: app + "+" + config + "+"}
	var err error
	s.cache, err = base.OpenCache(ctx, checkout, root.Snapshots, s.config+content)
	return s, err
}

// Close gives the slot up. Its images stay open.
func (s *Slot) Close() { s.cache.Close() }

// Lock waits until no other run is making the slot's image.
func (s *Slot) Lock(ctx context.Context) (unlock func(), err error) {
	return s.cache.LockForWriting(ctx)
}

// Find returns an image that suits a run, or nil. An image that cannot be read counts as missing.
func (s *Slot) Find(run Origin) *Image {
	files, _ := os.ReadDir(s.cache.Path)
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), imageSuffix) {
			continue
		}
		image, err := Open(filepath.Join(s.cache.Path, file.Name()), run.Roots)
		if err != nil {
			continue
		}
		if image.suits(run) {
			return image
		}
		image.Close()
	}
	return nil
}

func (im *Image) suits(run Origin) bool {
	for name, port := range im.index.Origin.Ports {
		if run.Ports[name] != port {
			return false
		}
	}
	return im.IsCurrent()
}

// Save makes the slot's image of some directories, by name. The caller holds the lock.
// It first makes room: it removes the app's oldest images, and the drafts of runs that were killed.
func (s *Slot) Save(ctx context.Context, origin Origin, dirs map[string]*Dir) (*Image, error) {
	files, _ := os.ReadDir(s.cache.Path)
	for _, file := range files {
		_ = os.Remove(filepath.Join(s.cache.Path, file.Name())) // Windows refuses while another run has it open
	}
	s.cache.Trim(s.app, 0, func(dir string) bool {
		files, _ := os.ReadDir(dir)
		return len(files) == 0 || len(files) == 1 && !strings.HasSuffix(files[0].Name(), imageSuffix)
	})
	all := func(string) bool { return true }
	s.cache.Trim(s.config, keptOfConfig-1, all)
	s.cache.Trim(s.app, keptOfApp-1, all)

	draft, err := NewDraft(s.cache.Path, origin)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	for name, dir := range dirs {
		if err := draft.Add(ctx, name, dir); err != nil {
			return nil, err
		}
	}
	return draft.Finish(strings.TrimSuffix(draft.file.Name(), ".draft") + imageSuffix)
}
