package snapshot

import (
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryChangeOfASourceChangesItsSumAndNoOtherDoes(t *testing.T) {
	top := tempDir(t)
	source, old := Source{Path: top + "/db"}, time.Unix(1e9, 0)
	writeFile(t, top+"/db/1.sql", "one")
	writeFile(t, top+"/shared.sql", "one")
	require.NoError(t, os.Symlink("../shared.sql", top+"/db/linked.sql"))
	require.NoError(t, os.Symlink(".", top+"/db/loop"))
	require.NoError(t, os.Chtimes(top+"/db/1.sql", old, old))
	// sum is a run that starts from what the last one saved, and leaves stamps that count.
	sum := func() (first string) {
		d := LoadDigests(top + "/digests")
		first, _, err := d.Sum(t.Context(), source)
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			again, _, _ := d.Sum(t.Context(), source)
			return again == first && d.used[source].isCurrent(source)
		}, time.Minute, 5*time.Millisecond)
		d.Save(nil)
		return first
	}
	seen := []string{sum()}
	for _, one := range []change{
		{"same size and time", func() error {
			writeFile(t, top+"/db/1.sql", "two")
			return os.Chtimes(top+"/db/1.sql", old, old)
		}},
		{"behind a link", func() error { return os.WriteFile(top+"/shared.sql", []byte("two"), 0o644) }},
		{"new file", func() error { return os.WriteFile(top+"/db/2.sql", nil, 0o644) }},
		{"rename", func() error { return os.Rename(top+"/db/2.sql", top+"/db/0.sql") }},
		{"mode", func() error { return os.Chmod(top+"/db/0.sql", 0o755) }},
	} {
		require.NoError(t, one.do())
		now := sum()
		require.NotContains(t, seen, now, one.name)
		seen = append(seen, now)
	}
	writeFile(t, top+"/db/1.sql", "two")
	assert.Equal(t, seen[len(seen)-1], sum(), "only a time has changed")
}

func TestTheFinderListsWhatTheWordsOfACommandName(t *testing.T) {
	top := tempDir(t)
	repo, root := top+"/repo", top+"/root"
	for _, name := range []string{"bin/sh", "bin/psql", "bin/unused", "root/bin/psql"} {
		writeFile(t, top+"/"+name, "program")
		require.NoError(t, os.Chmod(top+"/"+name, 0o755))
	}
	writeFile(t, repo+"/migrate.sh", "unused schema.sql\n")
	for _, name := range []string{"schema.sql", "with space.csv", "rows.csv", "db/1.sql", "test/x", "../root/out"} {
		writeFile(t, repo+"/"+name, "data")
	}
	f := Finder{Dir: repo, Repo: repo, Path: root + "/bin:" + top + "/bin", Written: []string{root}}
	f.Add([]string{"sh", "migrate.sh", "with space.csv", "--rows=rows.csv", "./db", "test", ".", "./", root + "/out"})
	f.Add([]string{"psql"})
	assert.Equal(t, []string{
		top + "/bin/psql", top + "/bin/sh", repo + "/db", repo + "/migrate.sh",
		repo + "/rows.csv", repo + "/with space.csv",
	}, slices.Sorted(maps.Keys(f.Found)))
}
