//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

var (
	five = strings.Fields("encoding/json archive/zip text/template path/filepath database/sql")
	// None uses the network or starts a program. Their tests are short, which is the guard's worst case.
	twenty = strings.Fields(`bufio cmp container/heap container/list container/ring encoding/base32 encoding/base64
		encoding/binary encoding/csv encoding/hex encoding/pem errors hash/adler32 hash/fnv html path text/scanner
		text/tabwriter unicode/utf16 unicode/utf8`)
	// Without -short, a test of text/template runs the compiler.
	full = slices.DeleteFunc(slices.Concat(five, twenty), func(name string) bool { return name == "text/template" })
)

func testFive(b *bench) { b.uncached("five larger standard packages", five, 3, 1.15, "-short") }

func testEight(b *bench) { b.uncached("8 short standard packages", twenty[:8], 7, 0.7, "-short") }

func testTwenty(b *bench) {
	b.uncached(fmt.Sprint(len(twenty), " small standard packages"), twenty, 3, 0.7, "-short")
}

func testFull(b *bench) { b.uncached(fmt.Sprint(len(full), " standard packages"), full, 3, 1.10) }

func (b *bench) uncached(what string, packages []string, rounds int, limit float64, flags ...string) {
	b.useDefaults()
	warm(b.goTests(packages, "", "-list=^$")...) // compiles, vets and links
	flags = append(flags, "-count=1")
	got := b.interleave(rounds, b.goTests(packages, "", flags...)...)
	b.compare("`scratch test -- "+strings.Join(flags, " ")+"`, "+what, got[0], "`go test`", got[1], atMost(limit))
}

// testRerun measures packages whose time goes into linking, as in a web app.
func testRerun(b *bench) {
	b.useDefaults()
	var packages []string
	for i := range 40 {
		packages = append(packages, fmt.Sprint("example.com/bench/p", i))
		b.Write(fmt.Sprint("p", i, "/p_test.go"), `package p

import ("net/http"; "net/http/httptest"; "testing"; "example.com/bench/shared")

func TestServe(t *testing.T) { http.NotFound(httptest.NewRecorder(), httptest.NewRequest("GET", shared.Path(), nil)) }
`)
	}
	edits := 0
	edit := func() {
		edits++
		b.Write("shared/shared.go", fmt.Sprintf("package shared\n\nfunc Path() string { return \"/%d\" }\n", edits))
	}
	edit()
	contenders := b.goTests(packages, "", "-count=1")
	ours, plain := contenders[0], contenders[1]
	b.Write("scratch.yaml", "test: {suites: {all: {run: go test -count=1 ./...}}}\n")
	suite := b.timed(words("scratch test all"), guarded, "ok  \t"+packages[0])
	warm(ours, suite)
	unguarded, checkReuse := b.withKeptBinaries(packages)
	got := b.interleave(3, ours, plain, unguarded, suite)
	checkReuse()
	const work = "`scratch test -- -count=1` again, 40 packages that import net/http"
	b.compare(work, got[0], "`go test`", got[1], atMost(0.2))
	b.compare("the same", got[0], "unguarded `go test` with the same kept binaries and tmpfs", got[2], reach{})
	b.compare("the same as a suite, where go itself is guarded too", got[3], "`go test`", got[1], reach{})

	after := func(step func(), run contender) contender {
		return func(round int) float64 { step(); return run(round) }
	}
	forget := func() { b.Scratch("sweep", "--all").Expect(0, "go+binaries") }
	got = b.interleave(7, after(forget, ours), plain)
	b.compare("the first run, with go's build cache warm", got[0], "`go test`", got[1], atMost(1.05))
	got = b.interleave(7, after(edit, ours), after(edit, plain))
	b.compare("the same after an edit that they all import", got[0], "`go test`", got[1], atMost(1.05))
}

// withKeptBinaries gives go test all that makes scratch test faster, but no guard: the script and the binaries of an
// earlier run, a work directory in memory, and the same GOGC. checkReuse fails the case if it linked a binary.
func (b *bench) withKeptBinaries(packages []string) (_ contender, checkReuse func()) {
	caches, err := filepath.Glob(b.Base + "/scratchkit-cache/*/toolchains/go+binaries")
	require.NoError(b.t, err)
	require.Len(b.t, caches, 1)
	script, err := os.ReadFile(world.Repo("harness/internal/sandbox/binaries/toolexec.sh"))
	require.NoError(b.t, err)
	memory, err := os.MkdirTemp("/dev/shm", "scratchkit-bench-")
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = os.RemoveAll(memory) })
	toolexec := "-toolexec=" + b.Write("~/toolexec/script", string(script))
	run := b.timed(world.Cmd{
		Args: slices.Concat([]string{"go", "test", toolexec, "-count=1"}, packages),
		Env: []string{
			"TMPDIR=" + memory, "GOGC=300", "SCRATCHKIT_OWN_GOGC=1", "SCRATCHKIT_DRAFT=" + caches[0] + "/drafts/bench",
		},
	})
	return run, func() {
		log := b.Read("~/toolexec/log")
		require.GreaterOrEqual(b.t, strings.Count(log, "used "), len(packages))
		require.NotContains(b.t, log, "linked ")
	}
}

func testCached(b *bench) {
	b.useDefaults()
	warm(b.goTests(twenty, "", "-short")...)
	got := b.interleave(11, b.goTests(twenty, "(cached)", "-short")...)
	b.compare(fmt.Sprintf("`scratch test -- -short`, the %d packages, all cached", len(twenty)), got[0],
		"`go test`, cached", got[1], atMost(1.1))
}

// testGoBuild measures the later runs of a test that builds a program, when both build caches are warm.
func testGoBuild(b *bench) {
	b.useModule()
	b.Write("scratch.yaml", "test: {policy: standard}\n")
	b.Write("cmd/hello/main.go", `package main

import ("encoding/json"; "os")

func main() { json.NewEncoder(os.Stdout).Encode("hello") }
`)
	b.Write("build_test.go", `package bench

import ("os/exec"; "testing")

func TestBuild(t *testing.T) {
	program := t.TempDir() + "/hello"
	if out, err := exec.Command("go", "build", "-o", program, "./cmd/hello").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if err := exec.Command(program).Run(); err != nil {
		t.Fatal(err)
	}
}
`)
	contenders := b.goTests([]string{"example.com/bench"}, "", "-count=1")
	warm(contenders...)
	got := b.interleave(11, contenders...)
	b.compare("`scratch test` under `standard`, a test that runs `go build`", got[0], "`go test`", got[1], atMost(1.3))
}

// useDefaults sets up a module as most users have it: with no config, and no SCRATCH_BASE.
func (b *bench) useDefaults() {
	b.Write("go.mod", "module example.com/bench\n\ngo 1.26\n")
	b.UseDefaultBase()
}

func (b *bench) useModule() {
	b.Write("go.mod", "module example.com/bench\n\ngo 1.26\n")
	b.Write("scratch.yaml", `test: {lease: ["..."]}`+"\n")
}

// goTests gives the guarded and the plain run. Each package must pass, with the given remark.
func (b *bench) goTests(packages []string, remark string, flags ...string) []contender {
	var passed []string
	for _, name := range packages {
		passed = append(passed, "ok  \t"+name+"\t"+remark)
	}
	args := slices.Concat(flags, packages)
	return []contender{
		b.timed(world.Cmd{Args: slices.Concat([]string{"scratch", "test", "--"}, args)},
			append(passed, "guard: "+b.Env["SCRATCH_GUARD"])...),
		b.timed(world.Cmd{Args: slices.Concat([]string{"go", "test"}, args)}, passed...),
	}
}
