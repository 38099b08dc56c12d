//go:build integration && linux

package tools

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// goTests start go in each way that tests do. They build no program, which would compile the runtime.
const goTests = `
var onlyPathAndHome = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestBuild(t *testing.T) { t.Logf("compiled [%s]", run(t, "", nil, "build", "-v", "./lib")) }

func TestStamp(t *testing.T) {
	for _, env := range [][]string{nil, onlyPathAndHome} {
		if !strings.Contains(run(t, "", env, "build", "-n", "-buildvcs=true", "./cmd/app"), "vcs.revision") {
			t.Fatal("not stamped")
		}
	}
}

func TestOwnHome(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	run(t, "", nil, "build", "./lib")
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Fatal("go wrote", left)
	}
}

func TestOnlyPathAndHome(t *testing.T) {
	if out := run(t, "", onlyPathAndHome, "build", "-v", "./lib"); out != "" {
		t.Fatal("the cache is cold:", out)
	}
}

func TestOwnSettings(t *testing.T) {
	gopath, cache := t.TempDir(), t.TempDir()
	env := append(os.Environ(), "GOPATH="+gopath, "GOCACHE="+cache, "GOFLAGS=-modcacherw")
	want := gopath + "/pkg/mod\n" + cache + "\n-modcacherw"
	if got := run(t, "", env, "env", "GOMODCACHE", "GOCACHE", "GOFLAGS"); got != want {
		t.Fatal(got)
	}
	run(t, "", env, "build", "./lib")
}

func TestTidy(t *testing.T) {
	dir := t.TempDir()
	os.WriteFile(dir+"/go.mod", []byte("module x\n"), 0o600)
	os.WriteFile(dir+"/x.go", []byte("package x\nimport _ \"example.com/dep\"\n"), 0o600)
	run(t, dir, nil, "mod", "tidy")
}

func TestClones(t *testing.T) {
	if _, err := os.ReadFile(run(t, "", nil, "env", "GOMODCACHE") + "/cache/vcs/config"); !os.IsNotExist(err) {
		t.Fatal("not hidden:", err)
	}
}
`

// goProject makes a git checkout whose dependency is in a module cache in the stand-in home.
func goProject(t *testing.T, w *world.World) {
	t.Helper()
	world.Need(t, "git")
	const depMod = "module example.com/dep\n\ngo 1.24\n"
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	for name, text := range map[string]string{"go.mod": depMod, "dep.go": "package dep\n\nconst N = 1\n"} {
		file, err := z.Create("example.com/dep@v1.0.0/" + name)
		require.NoError(t, err)
		_, err = file.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, z.Close())
	served := w.Dir + "/proxy/example.com/dep/@v/"
	probe(w, "os os/exec strings", goTests)
	w.Files(map[string]string{
		served + "list": "v1.0.0\n", served + "v1.0.0.info": `{"Version": "v1.0.0"}`,
		served + "v1.0.0.mod": depMod, served + "v1.0.0.zip": archive.String(),
		"lib/lib.go":                    "package lib\n\nimport \"example.com/dep\"\n\nconst N = dep.N\n",
		"cmd/app/main.go":               "package main\n\nfunc main() {}\n",
		"~/go/pkg/mod/cache/vcs/config": "token",
	})
	w.UseRealGOROOT()
	w.Env["GOMODCACHE"] = w.Path("~/go/pkg/mod")
	w.Env["GOFLAGS"] = "-vet=off -ldflags=-w"
	online := []string{"GOPROXY=file://" + w.Dir + "/proxy", "GOFLAGS=-modcacherw"}
	w.Do(world.Cmd{Args: []string{"go", "mod", "tidy"}, Env: online}).Expect(0)
	w.Run("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first").Expect(0)
}

func TestGoAsAChildWorksUnderStandard(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		goProject(t, w)
		configure(w, "policy: standard")
		before := w.Snapshot()
		w.Run("go", "build", "./lib").Expect(0)
		first := scratchTest(t, w, "--", "-v", ".")
		first.Expect(0, "compiled []")
		assert.Empty(t, first.HomeWrites)
		w.AssertUnchanged(before)
	})
}

func TestASuitesGoAddsToTheDevelopersBuildCacheAndRemovesNothing(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		goProject(t, w)
		w.Env["GOCACHE"] = w.Path("~/.cache/go-build")
		w.Env["GOFLAGS"] += " -tags=e2e"
		w.Write("lib/e2e.go", "//go:build e2e\n\npackage lib\n")
		w.Write("scratch.yaml", `apps:
  job:
    kind: job
    toolchains: [go]
    init: [go build -n ./cmd/app] # git, which go asks for the version, tries to refresh its index
    run: "true"
    suites:
      build: {run: go build -v ./lib, isolate: true}
      clean: {run: sh -c 'go clean -cache; rm -rf $(go env GOCACHE)', isolate: true}
`)
		w.Age("cmd/app/main.go")
		compiled := func(r world.Result) bool { return strings.Contains(r.Output(), "example.com/dep\n") }
		assert.True(t, compiled(w.Scratch("run", "job:build").Expect(0)))
		w.Scratch("run", "job:clean").Expect(1, "Permission denied")
		assert.Empty(t, w.Run("go", "build", "-v", "./lib").Expect(0).Output(), "it has what the suite compiled")

		w.Run("go", "clean", "-cache").Expect(0)
		assert.True(t, compiled(w.Run("go", "build", "-v", "./lib")), "without the guard the entries go")
		assert.False(t, compiled(w.Scratch("run", "job:build").Expect(0)))
	})
}

func TestStrictGetsTheSameGoByNamingIt(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		goProject(t, w)
		build := []string{"--", "-v", "-run=TestBuild", "."}
		configure(w, "policy: strict")
		scratchTest(t, w, build...).Expect(3, "program that no rule allows")
		scratchTest(t, w, append([]string{"--learn"}, build...)...).Expect(0, "toolchains: [go]")
		configure(w, "toolchains: [go]", "programs: {go: {run: go build -v ./lib, children: any}}")
		w.Run("go", "build", "./lib").Expect(0)
		scratchTest(t, w, build...).Expect(0, "compiled []")
	})
}
