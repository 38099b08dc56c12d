//go:build linux || darwin

package binaries

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

func TestTrimKeepsWhatWasUsedLast(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	index := map[string]entry{
		"a1": {Package: "a", Size: 10, Written: at(1), Used: at(9)},
		"a2": {Package: "a", Size: 10, Written: at(2), Used: at(2)},
		"a3": {Package: "a", Size: 10, Written: at(3), Used: at(3)},
		"b":  {Package: "b", Size: 10, Written: at(4), Used: at(9)},
		"c":  {Package: "c", Size: 10, Written: at(9), Used: at(9)},
	}
	for _, c := range []struct {
		limit int64
		want  string
	}{{100, "a1 a3 b c"}, {35, "a1 b c"}, {20, "a1 b"}, {9, ""}} {
		trim(index, c.limit)
		assert.Equal(t, c.want, strings.Join(slices.Sorted(maps.Keys(index)), " "), "limit %d", c.limit)
	}
}

func TestBinariesLeaveMostOfTheDiskFree(t *testing.T) {
	assert.EqualValues(t, sizeLimit, limitFor(1000<<30, 500<<30))
	assert.EqualValues(t, 1<<30, limitFor(10<<30, 9<<30))
	assert.EqualValues(t, 100<<20, limitFor(1000<<30, 300<<20))
}

func TestOnlyAWholeBinaryStays(t *testing.T) {
	id := strings.Repeat("x", 20)
	const line = "linked xxxxxxxxxxxxxxxxxxxx 7 example.com/app.test\n"
	for name, c := range map[string]struct {
		log   string
		then  func(s *Store, file string) error
		stays bool
	}{
		"whole":              {log: line, stays: true},
		"still being copied": {log: ""},
		"half a line":        {log: strings.TrimSpace(line)},
		"cut short":          {log: line, then: func(_ *Store, file string) error { return os.Truncate(file, 1) }},
		"changed in place": {log: line, then: func(_ *Store, file string) error {
			return os.WriteFile(file, []byte("PROGRAM"), 0o700)
		}},
		"from before a crash": {log: line, then: func(s *Store, _ string) error {
			s.boot = "next"
			return nil
		}},
		"index damaged": {log: line, then: func(s *Store, _ string) error {
			return os.Truncate(filepath.Join(s.cache.Path, indexName), 9)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Store{cache: &root.Cache{Path: t.TempDir()}, began: time.Now()}
			s.draft = filepath.Join(s.Drafts(), "run")
			require.NoError(t, os.Mkdir(s.Drafts(), 0o700))
			whole, abandoned := s.draft+"."+id+".7", s.draft+"."+id+".8"
			for draft, age := range map[string]time.Duration{whole: time.Second, abandoned: time.Hour} {
				require.NoError(t, os.WriteFile(draft, []byte("program"), 0o700))
				require.NoError(t, os.Chtimes(draft, time.Time{}, time.Now().Add(-age)))
			}
			file := filepath.Join(s.cache.Path, id)
			require.NoError(t, s.collect(t.Context(), []byte(c.log)))
			if c.then != nil {
				require.NoError(t, c.then(s, file))
			}
			require.NoError(t, s.collect(t.Context(), nil))
			_, err := os.Stat(file)
			assert.Equal(t, c.stays, err == nil)
			assert.NoFileExists(t, abandoned, "the draft of a killed run")
		})
	}
}

func TestAllCheckoutsShareOneLimit(t *testing.T) {
	base := root.Base(t.TempDir())
	size, free, err := diskSpace(string(base))
	require.NoError(t, err)
	id := strings.Repeat("x", 20)
	keep := func(name string) (file string) {
		cache, err := base.OpenCache(t.Context(), t.TempDir(), root.Toolchains, name)
		require.NoError(t, err)
		defer cache.Close()
		s := &Store{cache: cache, began: time.Now(), stop: func() {}}
		s.draft = filepath.Join(cache.Path, "run")
		draft := s.draft + "." + id + ".7"
		require.NoError(t, os.WriteFile(draft, nil, 0o700))
		require.NoError(t, os.Truncate(draft, limitFor(size, free)*9/10)) // a sparse file takes no space
		require.NoError(t, s.collect(t.Context(), []byte("linked "+id+" 7 example.com/app.test\n")))
		s.Close()
		return filepath.Join(cache.Path, id)
	}
	older := keep(OfJobs)
	assert.FileExists(t, older)
	assert.FileExists(t, keep(OfTests))
	assert.NoFileExists(t, older)
}

func TestWithoutFlagLeavesTheUsersFlags(t *testing.T) {
	flag := (&Store{dir: "/root/toolexec"}).Flag(map[string]string{})
	assert.Equal(t, "-count=1 -toolexec=mine", WithoutFlag("-count=1 "+flag+" -toolexec=mine"))
	assert.Empty(t, WithoutFlag(flag))
}
