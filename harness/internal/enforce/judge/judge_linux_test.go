package judge

import (
	"os"
	"testing"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

func TestTheOpenFlagsOfLinuxGiveTheUse(t *testing.T) {
	for flags, want := range map[uint32]Use{
		unix.O_PATH: Look, unix.O_PATH | unix.O_RDWR | unix.O_CREAT: Look, unix.O_TMPFILE | unix.O_RDWR: Nameless,
	} {
		use, _ := OpenFlags{Flags: flags}.Use()
		assert.Equal(t, want, use, "flags %#x", flags)
	}
}

// temporaryBench gives a bench a root, and returns a free name in the machine's temporary directory.
func temporaryBench(t *testing.T) (b *bench, entry string) {
	if backend.Nested() { // as under test:safe, also in CI
		t.Skip("the guard around this test keeps it from writing shared memory")
	}
	b = newBench(t)
	b.policy.Root, b.policy.Wider.Temporary = b.dir+"/own", shm.Dirs()
	entry, err := os.MkdirTemp(shm.Dirs()[0], "scratchkit-judge")
	require.NoError(t, err)
	require.NoError(t, os.Remove(entry))
	t.Cleanup(func() {
		shm.SettleAll()
		assert.NoError(t, os.RemoveAll(entry))
	})
	return b, entry
}

func TestATemporaryEntryIsKeptIfOlderDataIsMovedIntoIt(t *testing.T) {
	for _, c := range []struct {
		source, below string
		kept          bool
	}{
		{"home/repo/golden", "", true}, {"home/repo/golden", "/backup", true},
		{"own/file", "", false}, {"own/file", "/backup", false},
	} {
		b, entry := temporaryBench(t)
		b.policy.Grant.Write = []string{b.dir + "/home/repo/golden"}
		if c.below != "" {
			require.Zero(t, b.change(b.file(entry, MakeDir)))
			require.NoError(t, os.Mkdir(entry, 0o700))
		}
		require.Zero(t, b.change(b.file(c.source, Remove), b.file(entry+c.below, Replace)))
		require.NoError(t, os.WriteFile(entry+c.below, nil, 0o600))
		assert.Zero(t, b.open(entry+c.below, unix.O_RDWR), "the run can still use it")
		shm.SettleAll()
		require.NoError(t, shm.RemoveAll(b.policy.Root))
		_, err := os.Stat(entry + c.below)
		assert.Equal(t, c.kept, err == nil, c)
	}
}

func TestAnAppMayRemoveATemporaryFileOfItsSuite(t *testing.T) {
	suite, entry := temporaryBench(t)
	require.Zero(t, suite.open(entry, unix.O_WRONLY|unix.O_CREAT))
	require.NoError(t, os.WriteFile(entry, nil, 0o600))
	for root, want := range map[string]unix.Errno{suite.policy.PeerRoots[0]: 0, t.TempDir(): unix.EACCES} {
		app := newBench(t)
		app.policy.Test, app.policy.Root, app.policy.Wider.Temporary = false, root, shm.Dirs()
		assert.Equal(t, want, app.change(app.file(entry, Remove)))
	}
}
