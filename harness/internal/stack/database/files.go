package database

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// A recycler supplies the files of copies, so that the server neither copies nor deletes them. Even an empty database
// has hundreds of files, the guard checks each call on them, and a test changes only a few.
//
// The recycler empties the directory of the template, so the server makes no directory for a copy. A set of
// files is moved to that place. When the copy is dropped, the set comes back, and only what changed is restored.
type recycler struct {
	// root is the server's root, and store the directory in it that holds the sets that no copy has.
	root, store string
	image       *snapshot.Image

	mu   sync.Mutex
	free []*snapshot.Dir
	made int
}

const imageTree = "template"

// newRecycler takes the files out of the directory of a template, to which nothing can connect. It returns nil if the
// root has no such directory, or the system cannot take a set back. The server then copies the files itself.
func newRecycler(ctx context.Context, root, template string) (r *recycler, err error) {
	r = &recycler{root: root}
	if !canExchange || !r.owns(template) {
		return nil, nil
	}
	if r.store, err = os.MkdirTemp(root, "copies-"); err != nil {
		return nil, err
	}
	// The server follows a symlink into the store while it drops a copy, and may have another account.
	if err := os.Chmod(r.store, 0o711); err != nil {
		return nil, err
	}
	draft, err := snapshot.NewDraft(r.store, snapshot.Origin{})
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	if err := draft.Add(ctx, imageTree, r.dirAt(template, "template")); err != nil {
		return nil, err
	}
	names, err := tree.List(template)
	if err != nil {
		return nil, err
	}
	err = tree.Each(len(names), func(i int) error { return tree.Remove(filepath.Join(template, names[i])) })
	if err != nil {
		return nil, err
	}
	r.image, err = draft.Finish(filepath.Join(r.store, "template.image"))
	return r, err
}

// owns reports whether a path that the server has named is a directory in its root. The recycler is not guarded.
func (r *recycler) owns(dir string) bool {
	return fspath.Below(dir, r.root) && fspath.Resolve(dir) == dir && fspath.IsDir(dir)
}

func (r *recycler) dirAt(path, name string) *snapshot.Dir {
	return &snapshot.Dir{Path: path, Probe: filepath.Join(r.store, name+".clock"), NeverMapped: true}
}

// lend puts a set of the template's files where the server looks for those of a new copy.
func (r *recycler) lend(ctx context.Context, dir string) (*snapshot.Dir, error) {
	if !r.owns(filepath.Dir(dir)) {
		return nil, errors.New("the directory of the copy is not in the server's root: " + dir)
	}
	set := r.next()
	if !r.owns(set.Path) {
		if err := os.Mkdir(set.Path, 0o700); err != nil {
			return nil, err
		}
	}
	err := set.Restore(ctx, r.image, imageTree)
	if err == nil {
		err = os.Rename(set.Path, dir)
	}
	if err != nil {
		r.keep(set) // on a full disk, the next attempt must not add another
		return nil, err
	}
	return set, nil
}

func (r *recycler) next() (set *snapshot.Dir) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.free) - 1; last >= 0 {
		set, r.free = r.free[last], r.free[:last]
		return set
	}
	r.made++
	name := strconv.Itoa(r.made)
	return r.dirAt(filepath.Join(r.store, name), name)
}

// reclaim calls drop, which drops the copy whose directory is dir, and keeps the copy's set of files for the next.
//
// Until drop returns, the server may write to the files, and a missing one would fail a checkpoint for all copies. So
// in one step the set moves to the store and a symlink takes its place. PostgreSQL deletes nothing behind a symlink.
func (r *recycler) reclaim(set *snapshot.Dir, dir string, drop func() error) {
	// Without the exchange, as when the test has dropped its copy, the server deletes the files.
	moved := r.owns(dir) && os.Symlink(set.Path, set.Path) == nil && exchange(set.Path, dir) == nil
	// If the drop fails, the server goes on using the set.
	if drop() == nil && moved && os.Remove(dir) == nil {
		r.keep(set)
	}
}

func (r *recycler) keep(set *snapshot.Dir) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.free = append(r.free, set)
}
