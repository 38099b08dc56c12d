package snapshot

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// A changer does to a root whatever an app might. Many of its changes fail, for lack of permission or of a file.
type changer struct {
	*rand.Rand
	root, outside string
	// done counts the changes of each kind that succeeded.
	done map[string]int
}

var names = []string{"a", "b", "c", "d", "e", "A", "sp ace", "\xff"}

// existing returns a path in the root whose type passes a test. It follows no link.
func (c *changer) existing(wanted func(fs.FileMode) bool) string {
	var paths []string
	_ = filepath.WalkDir(c.root, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Name() == private {
			return filepath.SkipDir
		} else if err == nil && path != c.root && wanted(e.Type()) {
			paths = append(paths, path)
		}
		return nil
	})
	if len(paths) == 0 {
		return filepath.Join(c.root, "missing", "missing")
	}
	return paths[c.IntN(len(paths))]
}

func (c *changer) anything() string { return c.existing(func(fs.FileMode) bool { return true }) }

func (c *changer) file() string { return c.existing(fs.FileMode.IsRegular) }

func (c *changer) fileOrDir() string {
	return c.existing(func(m fs.FileMode) bool { return m.IsRegular() || m.IsDir() })
}

// place returns a path at which there may already be something.
func (c *changer) place() string {
	dir := c.root
	if c.IntN(4) > 0 {
		dir = c.existing(fs.FileMode.IsDir)
	}
	return filepath.Join(dir, names[c.IntN(len(names))])
}

// vacated returns the path of something that it has removed.
func (c *changer) vacated() string {
	path := c.anything()
	_ = tree.Remove(path)
	return path
}

func (c *changer) data() []byte {
	data := make([]byte, []int{0, 1, 100, 4096, 5000, 3*chunkSize + 1}[c.IntN(6)])
	_, _ = rand.NewChaCha8([32]byte{byte(c.Int())}).Read(data)
	return data
}

func (c *changer) edit(path string, flags int, work func(*os.File) error) error {
	f, err := os.OpenFile(path, flags|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	return work(f)
}

func (c *changer) writeAt(at int64) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.WriteAt(c.data(), at)
		return err
	}
}

func (c *changer) overwrite() error {
	path := c.file()
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return fs.ErrNotExist
	}
	return c.edit(path, 0, func(f *os.File) error {
		if _, err := f.WriteAt([]byte{byte(c.Int())}, c.Int64N(info.Size())); err != nil {
			return err
		}
		return os.Chtimes(path, info.ModTime(), info.ModTime())
	})
}

type change struct {
	name string
	do   func() error
}

// building lists the changes that add to a tree.
func (c *changer) building() []change {
	return []change{
		{"new file", func() error { return c.edit(c.place(), os.O_CREATE|os.O_EXCL, c.writeAt(0)) }},
		{"sparse file", func() error { return c.edit(c.place(), os.O_CREATE|os.O_EXCL, c.writeAt(1<<18)) }},
		{"directory", func() error { return os.Mkdir(c.place(), 0o755) }},
	}
}

func (c *changer) changes() []change {
	modes := []uint32{0, 0o200, 0o400, 0o500, 0o555, 0o600, 0o777, 0o4755, 0o2770, 0o1777}
	return append(c.building(), []change{
		{"write that keeps size and time", c.overwrite},
		{"write through mmap", func() error { return writeMapped(c.file(), c.Int()) }},
		{"write", func() error { return c.edit(c.file(), 0, c.writeAt(c.Int64N(9000))) }},
		{"truncate", func() error { return os.Truncate(c.file(), c.Int64N(9000)) }},
		{"remove", func() error { return tree.Remove(c.anything()) }},
		{"rename", func() error { return os.Rename(c.anything(), c.place()) }},
		{"swap", func() error {
			return unix.Renameat2(unix.AT_FDCWD, c.anything(), unix.AT_FDCWD, c.anything(), unix.RENAME_EXCHANGE)
		}},
		{"mode", func() error { return unix.Chmod(c.fileOrDir(), modes[c.IntN(len(modes))]) }},
		{"read-only directory", func() error { return os.Chmod(c.existing(fs.FileMode.IsDir), 0o555) }},
		{"time", func() error { return os.Chtimes(c.fileOrDir(), time.Time{}, time.Unix(c.Int64N(1<<31), 7)) }},
		{"owner", func() error {
			if os.Geteuid() != 0 {
				return os.Lchown(c.anything(), os.Geteuid(), os.Getegid())
			}
			return os.Lchown(c.anything(), c.IntN(3), c.IntN(3))
		}},
		{"attribute", func() error {
			_ = unix.Lsetxattr(c.fileOrDir(), "user.note", fmt.Append(nil, c.Int()), 0)
			return nil // not every file system has them
		}},
		{"link out", func() error { return os.Symlink(c.outside, c.place()) }},
		{"link out in place of something", func() error {
			return os.Symlink(filepath.Join(c.outside, []string{"", "a", "a/b"}[c.IntN(3)]), c.vacated())
		}},
		{"hard link", func() error {
			return os.Link(c.existing(func(m fs.FileMode) bool { return !m.IsDir() }), c.place())
		}},
		{"socket", func() error { return unix.Mknod(c.place(), unix.S_IFSOCK|0o755, 0) }},
		{"FIFO", func() error { return unix.Mkfifo(c.place(), 0o644) }},
	}...)
}

func (c *changer) run(changes []change, count int) (log []string) {
	for range count {
		if one := changes[c.IntN(len(changes))]; one.do() == nil {
			c.done[one.name]++
			log = append(log, one.name)
		}
	}
	return log
}

// linkWithOutside comes last, because a change to either name would be the app's own change of something outside.
func (c *changer) linkWithOutside(round int) {
	_ = os.Link(c.file(), filepath.Join(c.outside, fmt.Sprint("from-root-", round)))
	_ = os.Link(filepath.Join(c.outside, "a", "b"), c.vacated())
}

func TestAfterAnyChangesARestoreIsExactAndTouchesNothingOutside(t *testing.T) {
	done := map[string]int{}
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			top := tempDir(t)
			d := newDir(t, filepath.Join(top, "first-root"))
			c := &changer{rand.New(rand.NewPCG(seed, 0)), d.Path, filepath.Join(top, "outside"), done}
			writeFile(t, filepath.Join(c.outside, "a", "b"), "not ours")
			writeFile(t, filepath.Join(c.outside, "c"), "not ours")
			writeFile(t, filepath.Join(d.Path, private, "log"), "private")
			c.run(c.building(), 25)
			c.run(c.changes(), 25)
			want := describe(t, d.Path)
			image := save(t, d)
			if seed%2 == 0 { // describe changes what is unreadable, and a restore must also be right without that
				require.Equal(t, want, describe(t, d.Path), "saving changed the root")
			}

			for round := range 6 {
				log := c.run(c.changes(), 1+c.IntN(12))
				if round%2 == 1 {
					c.linkWithOutside(round)
				}
				outside := describe(t, c.outside)
				require.NoError(t, d.Restore(t.Context(), image, "app"), "after %q", log)
				require.Equal(t, want, describe(t, d.Path), "after %q", log)
				require.Equal(t, outside, describe(t, c.outside), "after %q", log)
			}
			require.FileExists(t, filepath.Join(d.Path, private, "log"))

			// A later run knows nothing about its root.
			later := newDir(t, filepath.Join(top, "later-root"))
			c.root = later.Path
			c.run(slices.Concat(c.building(), c.changes()), 10)
			reopened, err := Open(image.file.Name(), nil)
			require.NoError(t, err)
			defer reopened.Close()
			require.NoError(t, later.Restore(t.Context(), reopened, "app"))
			require.Equal(t, want, describe(t, later.Path))
		})
	}
	for _, one := range new(changer).changes() {
		require.Greater(t, done[one.name], 5, "too few changes of the kind %q succeeded", one.name)
	}
}
