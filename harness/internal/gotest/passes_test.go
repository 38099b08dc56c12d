package gotest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func TestAFilterIsNarrowedToOneTest(t *testing.T) {
	for filter, want := range map[string]string{
		"":                 "^TestA$",
		"A":                "^TestA$",
		"B":                "",
		"^$":               "",
		"A/sub|B/x|Test/y": "^TestA$/sub|^TestA$/y",
		"(A|B)/(x/y)":      "^TestA$/(x/y)",
		"[A/|]$/z":         "^TestA$/z",
	} {
		got, selected := onlyTest(filter, "TestA")
		assert.Equal(t, want, got, filter)
		assert.Equal(t, want != "", selected, filter)
	}
}

func TestLeasedTestsRunAloneAndTheRestLast(t *testing.T) {
	all := passes(testFlags{"-test.skip=Slow", "-test.bench=.", "-update"}, []string{"TestA", "BenchmarkB"})
	require.Len(t, all, 3)
	var got [][]any
	for _, p := range all {
		assert.Equal(t, "-update", p.flags[len(p.flags)-1])
		got = append(got, []any{p.leased, p.flags.value("run"), p.flags.value("bench"), p.flags.value("skip")})
	}
	assert.Equal(t, [][]any{
		{true, "^TestA$", "", "Slow"},
		{true, "^$", "^BenchmarkB$", "Slow"},
		{false, "", ".", "^(TestA|BenchmarkB)$|Slow"},
	}, got)
	assert.Len(t, passes(testFlags{"-test.list=."}, []string{"TestA"}), 1)
	assert.Len(t, passes(testFlags{"-test.run=B"}, []string{"TestA"}), 1)
}

func TestLeasesAreGoPatterns(t *testing.T) {
	repo := fspath.Resolve(t.TempDir())
	for pattern, want := range map[string]bool{
		"...": true, "./...": true, "./desk/sub": true, "./desk/sub/": true, "./desk/...": true, "./desk/sub/...": true,
		"./de...": true, "./.../sub": true, "example.com/app/...": true, "example.com/app/desk/sub": true,
		".": false, "./desk": false, "./des/...": false, "./desk/sub/x/...": false,
		"desk/sub": false, "example.com/app": false,
	} {
		got := matches(pattern, repo, filepath.Join(repo, "desk", "sub"), "example.com/app/desk/sub")
		assert.Equal(t, want, got, pattern)
	}
}

func TestALeaseOnAMissingTestIsFound(t *testing.T) {
	dir := fspath.Resolve(t.TempDir())
	source := "package a\n// func TestGone(\nfunc TestAB(t *T) {}\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a_test.go"), []byte(source), 0o600))
	p := plan{Repo: dir, Leases: []string{
		".::TestAB", ".::TestA", ".::TestGone", "./...::TestElsewhere", "./other::TestX",
	}}
	whole, tests, lacking := p.leasesOf(dir, "a")
	assert.False(t, whole)
	assert.Equal(t, []string{"TestAB"}, tests)
	assert.Equal(t, []int{1, 2}, lacking)
}
