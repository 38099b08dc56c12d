package sandbox

import (
	"context"
	"maps"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/leftfiles"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// leftCache names the cache whose file leftList holds what runs have left in a checkout. No app can have this name,
// and no guarded program can write there.
const leftCache, leftList = "left+files", "left.json"

func (s *Sandbox) journal() leftfiles.Journal { return leftfiles.Journal(s.Private("created")) }

// startJournal makes the run's journal, and puts into it the list of what earlier runs have left. A file that git
// tracks has become the user's, although it has not changed.
func (s *Sandbox) startJournal() error {
	if err := os.MkdirAll(string(s.journal()), 0o700); err != nil {
		return err
	}
	list := leftfiles.Read(filepath.Join(s.Root.CachePath(s.Spec.Repo, root.Toolchains, leftCache), leftList))
	list.Prune(func(path string) bool { return !fspath.Within(path, s.Checkout()) || s.tracked(path) })
	if len(list) == 0 {
		return nil
	}
	return list.Write(s.journal().Earlier())
}

// rememberLeft records what this run leaves in the checkout. Every command must have ended.
func (s *Sandbox) rememberLeft() {
	left := s.journal().Left()
	maps.DeleteFunc(left, func(path, _ string) bool { return !fspath.Within(path, s.Checkout()) })
	if len(left) == 0 {
		return
	}
	if err := s.addLeft(left); err != nil {
		s.Spec.Progress.Notice("the next run cannot change the files that this one left in the checkout: " + err.Error())
	}
}

func (s *Sandbox) addLeft(left leftfiles.List) error {
	ctx := context.Background() // a run that was interrupted also leaves files
	cache, err := s.Spec.Base.OpenCache(ctx, s.Spec.Repo, root.Toolchains, leftCache)
	if err != nil {
		return err
	}
	defer cache.Close()
	unlock, err := cache.LockForWriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	file := filepath.Join(cache.Path, leftList)
	list := leftfiles.Read(file)
	list.Prune(func(string) bool { return false })
	maps.Copy(list, left)
	return list.Write(file)
}
