//go:build unix

package root

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// noJanitor starts nothing.
type noJanitor struct{}

func (noJanitor) Start(context.Context, command.Cmd) (command.Process, error) {
	return nil, errors.ErrUnsupported
}

func useBase(t *testing.T) string {
	t.Helper()
	base := filepath.Join(fspath.Resolve(t.TempDir()), "base")
	t.Setenv("SCRATCH_BASE", base)
	return base
}

func newRoot(t *testing.T, app string) *Root {
	t.Helper()
	r, err := New(t.Context(), Options{App: app, Checkout: "/checkout", Runner: noJanitor{}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close(false)) })
	return r
}

// abandon leaves a root as a killed run does.
func abandon(r *Root) {
	r.unlock()
	r.unlock = func() {}
}

func swept(t *testing.T, all string) []string {
	t.Helper()
	s, err := Base("").Sweep(t.Context(), all)
	require.NoError(t, err)
	return s.Removed
}

func TestARootIsPrivateAndPlainlyNamed(t *testing.T) {
	base := useBase(t)
	for _, app := range []string{"", "../x", "-rf", "é d", strings.Repeat("a", 300)} {
		r := newRoot(t, app)
		assert.Equal(t, base, filepath.Dir(r.Path))
		assert.Regexp(t, `^\w[\w-]{0,23}-sk\w{8}$`, filepath.Base(r.Path))
		info, err := os.Stat(r.Path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	}
}

func TestListTellsTheStatesApartAndMakesNoBase(t *testing.T) {
	base := useBase(t)
	found, err := Base("").List()
	require.NoError(t, err)
	assert.Empty(t, found)
	assert.NoDirExists(t, base)

	live, stale, kept := newRoot(t, "live"), newRoot(t, "stale"), newRoot(t, "kept")
	require.NoError(t, live.SetPorts(map[string]int{"default": 15100}))
	abandon(stale)
	require.NoError(t, kept.Close(true))
	found, err = Base("").List()
	require.NoError(t, err)
	require.Len(t, found, 3)
	for _, f := range found {
		assert.Equal(t, []bool{f.App == "live", f.App == "kept"}, []bool{f.Live, f.Kept}, f.App)
	}
	assert.Equal(t, live.Tag, found[0].Tag)
	assert.Equal(t, map[string]int{"default": 15100}, found[0].Ports)

	assert.Equal(t, []string{stale.Path}, swept(t, "/another"))
	assert.Equal(t, []string{kept.Path}, swept(t, "/checkout"))
}

func TestASweepKeepsAKilledRunThatAskedForIt(t *testing.T) {
	useBase(t)
	r, err := New(t.Context(), Options{App: "web", Keep: KeepFailed, Runner: noJanitor{}})
	require.NoError(t, err)
	defer func() { assert.NoError(t, r.Close(false)) }()
	abandon(r)
	assert.Empty(t, swept(t, ""))
	assert.False(t, keptSince(r.Path).IsZero())
}

func TestOnlyAnOldFolderWithNothingButAnUnfinishedMarkerIsHalfMade(t *testing.T) {
	base := useBase(t)
	const marker = Private + "/" + markerName
	for name, c := range map[string]struct {
		files              map[string]string
		young, open, taken bool
	}{
		"empty":      {taken: true},
		"unfinished": {files: map[string]string{marker: `{"version":1,"na`}, taken: true},
		"young":      {young: true},
		"open":       {open: true},
		"data":       {files: map[string]string{"notes": ""}},
		"more":       {files: map[string]string{marker: "", Private + "/notes": ""}},
		"text":       {files: map[string]string{marker: "my notes"}},
		"newer":      {files: map[string]string{marker: `{"version":2,"name":"newer-skaaaaaaaa"}`}},
		"renamed":    {files: map[string]string{marker: `{"version":1,"name":"other-skaaaaaaaa"}`}},
	} {
		dir := filepath.Join(base, name+"-skaaaaaaaa")
		require.NoError(t, os.MkdirAll(dir, 0o700))
		for file, text := range c.files {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
		}
		if c.open {
			require.NoError(t, os.Chmod(dir, 0o755))
		}
		if !c.young {
			require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-2*halfMadeAge)))
		}
		swept(t, "")
		assert.Equal(t, !c.taken, fspath.Exists(dir), name)
	}
}

func TestNoSweepTakesWhatIsBeingMadeOrUsed(t *testing.T) {
	useBase(t)
	ctx, cancel := context.WithCancel(t.Context())
	var sweeper, runs sync.WaitGroup
	sweeper.Go(func() {
		for ctx.Err() == nil {
			_, err := Base("").Sweep(t.Context(), "/checkout")
			assert.NoError(t, err)
		}
	})
	for range 4 {
		runs.Go(func() {
			for range 25 {
				r, rootErr := New(ctx, Options{App: "web", Checkout: "/checkout", Runner: noJanitor{}})
				cache, cacheErr := Base("").OpenCache(ctx, "/checkout", Build, "web")
				if !assert.NoError(t, errors.Join(rootErr, cacheErr)) {
					return
				}
				done, err := cache.LockForWriting(ctx)
				if assert.NoError(t, err) {
					assert.NoError(t, os.Mkdir(r.Path+"/mine", 0o700))
					assert.NoError(t, errors.Join(os.Mkdir(cache.Path+"/mine", 0o700), os.Remove(cache.Path+"/mine")))
					done()
				}
				cache.Close()
				assert.NoError(t, r.Close(false))
			}
		})
	}
	runs.Wait()
	cancel()
	sweeper.Wait()
}

func TestAnAppMayLockItsSharedHome(t *testing.T) {
	useBase(t)
	cache, err := Base("").OpenCache(t.Context(), "/checkout", Shared, "models")
	require.NoError(t, err)
	unlock, err := tryLock(cache.Path, false)
	require.NoError(t, err)
	unlock()
	assert.Empty(t, swept(t, "/checkout"))

	cache.Close()
	assert.Equal(t, []string{cache.Path}, swept(t, "/checkout"))
	assert.NoDirExists(t, filepath.Dir(cache.Path))
}

func TestOnlyACheckoutThatWasRemovedLosesItsCachesAtOnce(t *testing.T) {
	base, dir := useBase(t), fspath.Resolve(t.TempDir())
	if fspath.Origin(dir) == "" {
		return // this system cannot tell a checkout that is gone from one that is out of sight
	}
	open := func(c checkout, kind CacheKind) string {
		cache, err := openCache(t.Context(), base, c, string(kind), "web")
		require.NoError(t, err)
		cache.Close()
		return cache.Path
	}
	require.NoError(t, os.MkdirAll(dir+"/worktree/backend", 0o700))
	removed := findCheckout(dir + "/worktree/backend")
	build := open(removed, Build)
	open(removed, Shared)
	open(checkout{path: dir + "/src", origin: "of another container"}, Build)
	assert.Empty(t, swept(t, ""))
	require.NoError(t, os.RemoveAll(dir+"/worktree"))
	assert.Equal(t, []string{build}, swept(t, ""))
}

func TestACacheIsNeverReachedThroughALink(t *testing.T) {
	base, outside := useBase(t), t.TempDir()
	cache, err := Base("").OpenCache(t.Context(), "/checkout", Shared, "models")
	require.NoError(t, err)
	cache.Close()
	require.NoError(t, errors.Join(os.Remove(cache.Path), os.Symlink(outside, cache.Path)))
	cache, err = Base("").OpenCache(t.Context(), "/checkout", Shared, "models")
	require.NoError(t, err)
	cache.Close()
	assert.Equal(t, cache.Path, fspath.Resolve(cache.Path))

	caches := filepath.Join(base, cachesName)
	require.NoError(t, errors.Join(os.Rename(caches, outside+"/moved"), os.Symlink(outside+"/moved", caches)))
	_, err = Base("").OpenCache(t.Context(), "/checkout", Shared, "models")
	assert.ErrorContains(t, err, "is a link")
	assert.Empty(t, swept(t, "/checkout"))
}

func TestAHomeInARootIsNotTheRealHome(t *testing.T) {
	useBase(t)
	home := newRoot(t, "outer").Path + "/home"
	t.Setenv("HOME", home)
	t.Setenv("SCRATCH_BASE", "~/base")
	base, err := Base("").Make()
	require.NoError(t, err)
	assert.Equal(t, home+"/base", base)
}

func TestTheDefaultBaseIsShortWhateverTMPDIRSays(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	base, err := locate("")
	require.NoError(t, err)
	assert.Regexp(t, `^(/private)?/tmp/scratchkit-\d+$`, base)
}

func TestTheKeepVariableTakesEverySpellingOfABoolean(t *testing.T) {
	for value, want := range map[string]Keep{
		"1": KeepAlways, "yes": KeepAlways, "On": KeepAlways, "": KeepNever, "no": KeepNever, "FAILED": KeepFailed,
	} {
		t.Setenv("SCRATCH_KEEP", value)
		got, err := Keep("").OrVariable()
		require.NoError(t, err, value)
		assert.Equal(t, want, got, value)
	}
	t.Setenv("SCRATCH_KEEP", "maybe")
	_, err := Keep("").OrVariable()
	assert.ErrorContains(t, err, `SCRATCH_KEEP is "maybe"`)
}
