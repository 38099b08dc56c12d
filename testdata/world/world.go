//go:build linux

// Package world gives an end-to-end test an isolated setting: a stand-in
// home with a checkout in it, a scratch base, and a user to run commands as.
//
//	world.Each(t, func(t *testing.T, w *world.World) {
//		w.Write("scratch.yaml", config)
//		before := w.Snapshot()
//		w.Scratch("run", "web").Expect(3, "real home")
//		w.AssertUnchanged(before)
//		w.AssertNothingLeft()
//	})
//
// Methods fail the test that made the world; in a subtest, use w.For(t).
// Relative paths start at the checkout, and "~/" at the stand-in home.
package world

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Nobody is the user and group id that a test run by root drops to.
const Nobody = 65534

// Decoys are the files that every stand-in home starts with.
var Decoys = map[string]string{
	".aws/credentials":        "[default]\naws_access_key_id = decoy\n",
	".ssh/id_ed25519":         "decoy key\n",
	".config/app/config.json": `{"decoy": true}` + "\n",
	".fleet/vaults/real.md":   "decoy note\n",
	"notes.txt":               "decoy notes\n",
	// Otherwise every go command writes counters into the home.
	".config/go/telemetry/mode": "off\n",
}

// World is one test's folders, user and environment.
type World struct {
	Dir      string // holds the rest; short, and outside every home
	Home     string // the stand-in home
	Checkout string // Home/src/app, empty at first; where commands run
	Base     string // SCRATCH_BASE; left for the toolkit to make
	Tmp      string // TMPDIR
	UID, GID int
	// Env is the whole environment of commands, and may be changed. Only PATH and
	// Go's settings come from the caller. go is offline, with warm caches.
	Env map[string]string

	t     testing.TB
	mark  uint64
	space *space
}

// Each runs test as an unprivileged user. With the build tag soak, which CI sets, root also runs it as itself.
func Each(t *testing.T, test func(*testing.T, *World)) {
	t.Helper()
	if Soak && os.Geteuid() == 0 {
		t.Run("root", func(t *testing.T) { test(t, New(t)) })
	}
	t.Run("user", func(t *testing.T) { test(t, Unprivileged(t)) })
}

// Slow leaves a test to the runs with the build tag soak. It is for one that takes many seconds, such as a cold build.
func Slow(t *testing.T) {
	t.Helper()
	if !Soak {
		t.Skip("slow; it runs with the build tag soak")
	}
}

// New makes a world whose commands run as the caller.
func New(t testing.TB) *World {
	t.Helper()
	return newWorld(t, os.Geteuid(), os.Getegid())
}

// Unprivileged makes a world whose commands do not run as root.
func Unprivileged(t testing.TB) *World {
	t.Helper()
	if os.Geteuid() != 0 {
		return New(t)
	}
	return newWorld(t, Nobody, Nobody)
}

func newWorld(t testing.TB, uid, gid int) *World {
	t.Helper()
	Need(t, "prlimit")
	dir, err := makeDir(uid)
	require.NoError(t, err)
	w := &World{
		Dir: dir, Home: dir + "/home", Checkout: dir + "/home/src/app", Base: dir + "/b", Tmp: dir + "/t",
		UID: uid, GID: gid, t: t, mark: 1<<61 | rand.Uint64N(1<<60), space: new(space),
	}
	t.Cleanup(w.close)
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.Chown(dir, uid, gid))
	w.Mkdir(w.Checkout)
	w.Mkdir(w.Tmp)
	for name, text := range Decoys {
		w.Write("~/"+name, text)
	}
	w.Env = map[string]string{
		"HOME": w.Home, "TMPDIR": w.Tmp, "SCRATCH_BASE": w.Base, "LANG": "C.UTF-8",
		"PATH":   binDir(t) + ":" + w.callerPath(),
		"GOPATH": dir + "/gopath", "MAGEFILE_CACHE": dir + "/mage",
		// Most tests look for a step or a proof. A test of the default output deletes this.
		"SCRATCH_VERBOSE": "1",
	}
	if Level != "kernel" {
		w.Env["SCRATCH_GUARD"], w.Env["SCRATCHKIT_TEST_LANDLOCK_ABI"] = Level, "0"
	}
	if coverDir != "" {
		// One folder for each user, as every run replaces a file that earlier runs wrote.
		own := filepath.Join(coverDir, strconv.Itoa(uid))
		require.NoError(t, errors.Join(os.MkdirAll(own, 0o755), os.Chown(own, uid, gid)))
		w.Env["GOCOVERDIR"] = own
	}
	w.useGo()
	return w
}

// makeDir makes a world's directory. Not t.TempDir: other users cannot enter that, and it is too long for socket paths.
// It takes the first free name of a fixed series, because go compiles a package again at each new path.
// Each test package and user has its own series, so that a fixture meets few paths.
func makeDir(uid int) (string, error) {
	series := sha256.Sum256(fmt.Append(nil, startDir, os.Geteuid(), uid))
	for n := 0; ; n++ {
		dir := fmt.Sprintf("%s/w%.3x%03d", tempDir(), series, n)
		if err := os.Mkdir(dir, 0o700); !os.IsExist(err) {
			return dir, err
		}
	}
}

// For is the same world, reporting to another test.
func (w *World) For(t testing.TB) *World {
	other := *w
	other.t = t
	return &other
}

func (w *World) close() {
	w.endProcesses()
	w.space.close()
	// Tests leave read-only folders on purpose.
	_ = filepath.WalkDir(w.Dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what matters
		}
		return nil
	})
	if err := os.RemoveAll(w.Dir); err != nil {
		w.t.Errorf("remove the world: %v", err)
	}
}

// dropped reports whether commands run as someone other than the caller.
func (w *World) dropped() bool { return w.UID != os.Geteuid() }

// callerPath is the caller's PATH, less the folders that the world's user cannot enter.
func (w *World) callerPath() string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && (!w.dropped() || public(dir)) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}

func public(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == "/" || public(filepath.Dir(dir)))
}

// tempDir ignores TMPDIR, which may be long, private or inside the real home.
func tempDir() string {
	if dir, err := filepath.EvalSymlinks("/tmp"); err == nil {
		return dir
	}
	return "/tmp"
}
