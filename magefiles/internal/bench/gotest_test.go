//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"strings"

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

func testFive(b *bench) { b.uncached("five larger standard packages", five, 5, 1.15, "-short") }

func testTwenty(b *bench) {
	b.uncached(fmt.Sprint(len(twenty), " small standard packages"), twenty, 7, 0.7, "-short")
}

func testFull(b *bench) { b.uncached(fmt.Sprint(len(full), " standard packages"), full, 5, 1.10) }

func (b *bench) uncached(what string, packages []string, rounds int, limit float64, flags ...string) {
	b.useModule()
	warm(b.goTests(packages, "", "-list=^$")...) // compiles and vets
	flags = append(flags, "-count=1")
	got := b.interleave(rounds, b.goTests(packages, "", flags...)...)
	b.compare("`scratch test -- "+strings.Join(flags, " ")+"`, "+what, got[0], "`go test`", got[1], atMost(limit))
}

// testRerun measures packages whose time goes into linking, as in a web app.
func testRerun(b *bench) {
	b.useModule()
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
	warm(contenders[0])
	got := b.interleave(3, contenders...)
	const work = "`scratch test -- -count=1` again, 40 packages that import net/http"
	b.compare(work, got[0], "`go test`", got[1], atMost(0.2))

	for i, run := range contenders {
		contenders[i] = func(round int) float64 { edit(); return run(round) }
	}
	got = b.interleave(3, contenders...)
	b.compare("the same after an edit that they all import", got[0], "`go test`", got[1], atMost(1.05))
}

func testCached(b *bench) {
	b.useModule()
	warm(b.goTests(twenty, "", "-short")...)
	got := b.interleave(11, b.goTests(twenty, "(cached)", "-short")...)
	b.compare(fmt.Sprintf("`scratch test -- -short`, the %d packages, all cached", len(twenty)), got[0],
		"`go test`, cached", got[1], atMost(1.25))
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
	got := b.interleave(41, contenders...)
	b.compare("`scratch test` under `standard`, a test that runs `go build`", got[0], "`go test`", got[1], atMost(1.3))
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
