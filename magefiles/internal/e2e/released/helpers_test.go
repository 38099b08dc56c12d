//go:build integration && linux

// Package released holds today's code to two promises to users of the released commits:
// what those versions stored still opens, and what they type still works.
package released

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// latest is the newest released commit. .ci/run reads it from here.
const latest = "b19005a"

// eachRelease runs test for every released commit, with the directory that checkout returns.
func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Helper()
	t.Parallel()
	for _, commit := range []string{"28f2e6c", latest} {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			test(t, checkout(t, commit))
		})
	}
}

// checkout returns a folder with the released files in src, and the programs scratch and mage built from them.
func checkout(t *testing.T, commit string) string {
	t.Helper()
	world.Need(t, "git")
	if err := world.Host(world.Repo(), nil, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		world.Skip(t, "this checkout's history lacks the released commit: %v", err)
	}
	return world.CachedOnce(t, "released-"+commit, func(dir string) error {
		flags := "GOFLAGS=-buildvcs=false -ldflags=-w '-gcflags=" + world.Module + "/...=-l -dwarf=false'"
		return world.Host(dir, []string{"GOWORK=off", flags}, "sh", "-ec", `
			git -C "$0" archive -o "$PWD/src.tar" "$1"
			mkdir -p src
			tar -x -f src.tar -C src --no-same-owner --no-same-permissions
			cd src
			go build -o ../scratch ./magefiles/cmd/scratch
			go tool mage -compile "$PWD/../mage"`, world.Repo(), commit)
	})
}
