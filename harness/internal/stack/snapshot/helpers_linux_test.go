package snapshot

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

const private = ".private"

var honoursAccessTimes = flag.Bool("access-times", false, "set Dir.HonoursAccessTimes")

// tempDir is t.TempDir for a directory in which read-only directories are left.
func tempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "s")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, tree.Remove(dir)) })
	return dir
}

func newDir(t *testing.T, path string) *Dir {
	require.NoError(t, os.MkdirAll(filepath.Join(path, private), 0o700))
	return &Dir{Path: path, Private: private, HonoursAccessTimes: *honoursAccessTimes}
}

func writeFile(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

// save makes an image of a directory, under the name "app".
func save(t *testing.T, d *Dir) *Image {
	dir := tempDir(t)
	draft, err := NewDraft(dir, Origin{Roots: map[string]string{"app": filepath.Base(d.Path)}})
	require.NoError(t, err)
	defer draft.Discard()
	require.NoError(t, draft.Add(t.Context(), "app", d))
	image, err := draft.Finish(filepath.Join(dir, "image"))
	require.NoError(t, err)
	t.Cleanup(image.Close)
	return image
}

func statOf(t *testing.T, path string) (st syscall.Stat_t) {
	require.NoError(t, syscall.Lstat(path, &st))
	return st
}

// describe returns a line for everything in a directory. It shares no code with the package, so that it can judge it.
// An entry that its owner cannot read is opened for a moment, which sets its change time.
func describe(t *testing.T, top string) (lines []string) {
	firstNames := map[uint64]string{}
	var visit func(below string)
	visit = func(below string) {
		path := top + below
		st := statOf(t, path)
		kind := st.Mode & syscall.S_IFMT
		line := fmt.Sprintf("%q mode %o owner %d:%d time %d", below, st.Mode, st.Uid, st.Gid, st.Mtim.Nano())
		if first, seen := firstNames[st.Ino]; seen {
			line += fmt.Sprintf(" same as %q", first)
		}
		firstNames[st.Ino] = below
		needs := map[uint32]uint32{syscall.S_IFDIR: 0o500, syscall.S_IFREG: 0o400}[kind]
		if st.Mode&needs != needs && os.Geteuid() != 0 {
			require.NoError(t, syscall.Chmod(path, st.Mode|needs))
			defer func() { require.NoError(t, syscall.Chmod(path, st.Mode)) }()
		}
		value := make([]byte, 64)
		if n, err := unix.Lgetxattr(path, "user.note", value); err == nil {
			line += fmt.Sprintf(" note %q", value[:n])
		}
		switch kind {
		case syscall.S_IFREG:
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			line += fmt.Sprintf(" size %d %.8x", len(data), sha256.Sum256(data))
		case syscall.S_IFLNK:
			target, err := os.Readlink(path)
			require.NoError(t, err)
			line += " to " + target
		case syscall.S_IFDIR:
			entries, err := os.ReadDir(path)
			require.NoError(t, err)
			for _, e := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == private }) {
				visit(below + "/" + e.Name())
			}
		}
		lines = append(lines, strings.ToValidUTF8(line, "?"))
	}
	visit("")
	return lines
}

// writeMapped flips a byte through mmap. It reads the byte first, so that tmpfs does not notice the write.
func writeMapped(path string, at int) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	f.Close()
	if err != nil {
		return err
	}
	if at %= len(data); data[at] == 'x' {
		data[at] = 'y'
	} else {
		data[at] = 'x'
	}
	return unix.Munmap(data)
}
