//go:build integration

package ports

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "hold" {
		hold(os.Args[2], os.Args[3])
		return
	}
	goleak.VerifyTestMain(m)
}

// locksIn gives file locks in dir, or sockets for "".
func locksIn(dir string) locks {
	if dir == "" {
		return socketLocks{}
	}
	return fileLocks{dir: dir}
}

// hold is the other process. It prints the result of one lock, and waits for
// the end of its input. Under root it is another user.
func hold(dir, portText string) {
	if os.Geteuid() == 0 {
		if err := unix.Setuid(65534); err != nil {
			panic(err)
		}
	}
	port, _ := strconv.Atoi(portText)
	unlock, err := locksIn(dir).lock(port, "child\x1b")
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err == nil {
		_ = unlock()
	}
}

func startHolder(t *testing.T, dir string, port int) (child *exec.Cmd, result string) {
	t.Helper()
	child = exec.CommandContext(t.Context(), "/proc/self/exe", "hold", dir, strconv.Itoa(port))
	child.Env = []string{"TMPDIR=" + t.TempDir()}
	child.Stderr = os.Stderr
	_, err := child.StdinPipe()
	require.NoError(t, err)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	return child, strings.TrimSpace(line)
}

func TestLockExcludesOtherProcessesAndUsersAndDiesWithItsHolder(t *testing.T) {
	shared := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(shared), 0o755))
	for name, dir := range map[string]string{"sockets": "", "files": filepath.Join(shared, "locks")} {
		t.Run(name, func(t *testing.T) {
			defer unix.Umask(unix.Umask(0o077))
			l, port := locksIn(dir), quietBand(t, 1).Start
			unlock, err := l.lock(port, "parent")
			require.NoError(t, err)
			_, err = l.lock(port, "parent again")
			assert.ErrorIs(t, err, errLeased)
			_, result := startHolder(t, dir, port)
			assert.Equal(t, errLeased.Error(), result)

			// The first child still runs, so this also shows that it inherited nothing.
			require.NoError(t, unlock())
			child, result := startHolder(t, dir, port)
			require.Equal(t, "<nil>", result)
			_, err = l.lock(port, "parent")
			assert.ErrorIs(t, err, errLeased)
			who, leased := l.holder(t.Context(), port)
			assert.True(t, leased)
			assert.Equal(t, fmt.Sprintf("child (pid %d)", child.Process.Pid), who)

			require.NoError(t, child.Process.Kill())
			require.ErrorContains(t, child.Wait(), "killed")
			_, leased = l.holder(t.Context(), port)
			assert.False(t, leased)
			unlock, err = l.lock(port, "parent")
			require.NoError(t, err)
			assert.NoError(t, unlock())
		})
	}
}

func TestFileLocksWriteThroughNoLink(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(other, filepath.Join(dir, "link")))
	_, err := fileLocks{dir: filepath.Join(dir, "link")}.lock(1, "web")
	assert.ErrorContains(t, err, "is a link")

	require.NoError(t, os.Symlink(filepath.Join(other, "file"), filepath.Join(dir, "1.holder")))
	unlock, err := fileLocks{dir: dir}.lock(1, "web")
	require.NoError(t, err)
	require.NoError(t, unlock())
	written, err := os.ReadDir(other)
	require.NoError(t, err)
	assert.Empty(t, written)
}

func BenchmarkLeaseAmongOthers(b *testing.B) {
	for _, others := range []int{50, 500} {
		b.Run(strconv.Itoa(others), func(b *testing.B) {
			r := &Registry{Band: Band{19000, 19999}}
			for port := r.Band.Start; port < r.Band.Start+others; port++ {
				if lease, err := take(port, Request{Name: "other"}); err == nil {
					b.Cleanup(func() { assert.NoError(b, lease.Release()) })
				}
			}
			for b.Loop() {
				lease, err := r.Lease(b.Context(), Request{Name: "bench"})
				require.NoError(b, err)
				require.NoError(b, lease.Release())
			}
		})
	}
}
