package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// gitIndexes holds, by checkout, the sorted keys of the paths in git's index. git runs only after a
// violation, or if an earlier run has left a file.
type gitIndexes struct {
	mu    sync.Mutex
	lists map[string]func() ([]string, error)
}

// tracked reports whether a pattern covers a path in git's index, even one that is missing from the disk.
// It is also true if git cannot say, because such a path must not be opened.
func (s *Sandbox) tracked(pattern string) bool {
	checkout := fspath.Upward(filepath.Dir(pattern), ".git")
	if checkout == "" {
		return false
	}
	paths, err := s.indexOf(checkout)()
	if err != nil {
		return true
	}
	start, _, _ := strings.Cut(fspath.Key(pattern), "*")
	i, _ := slices.BinarySearch(paths, start)
	for ; i < len(paths) && strings.HasPrefix(paths[i], start); i++ {
		if fspath.CoveredByAny(paths[i], []string{pattern}) {
			return true
		}
	}
	return false
}

func (s *Sandbox) indexOf(checkout string) func() ([]string, error) {
	g := &s.indexes
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lists == nil {
		g.lists = map[string]func() ([]string, error){}
	}
	if g.lists[checkout] == nil {
		g.lists[checkout] = sync.OnceValues(func() ([]string, error) { return readIndex(s.Spec.Runner, checkout) })
	}
	return g.lists[checkout]
}

func readIndex(runner command.Runner, checkout string) (paths []string, _ error) {
	hasIndex := func(dir string) bool { return fspath.Exists(filepath.Join(dir, "index")) }
	if !slices.ContainsFunc(fspath.GitDirs(checkout), hasIndex) {
		return nil, nil
	}
	// A run that was interrupted also gives advice.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	out, err := command.Output(ctx, runner, command.Cmd{
		// With --git-dir, git also reads a checkout that another user owns, as is usual in a container.
		Args: []string{"git", "--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor=false", "ls-files", "-z"},
		Dir:  checkout,
		Env:  []string{"PATH=" + os.Getenv("PATH"), "SystemRoot=" + os.Getenv("SystemRoot")},
	})
	const outputLimit = 16 << 20 // command.Output drops the rest
	if len(out) >= outputLimit {
		return nil, errors.New("git's index is too long")
	}
	for name := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		paths = append(paths, fspath.Key(filepath.Join(checkout, name)))
	}
	slices.Sort(paths)
	return paths, err
}
