//go:build integration && linux

package safe

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestInheritedFoldersPointIntoTheScratchHome(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w)
		w.Write("~/repo.git/config", "[core]\n")
		w.Env["XDG_CONFIG_HOME"], w.Env["GIT_DIR"] = w.Path("~/.config"), w.Path("~/repo.git")
		args, before := only("TestConfigCleanUp", "TestPathFixedEarly", "TestRepository"), w.Snapshot()

		for _, c := range [][2]string{{world.Level, "strict"}, {"env", "strict"}, {world.Level, "standard"}} {
			level, policy := c[0], c[1]
			r := guardedWith(t, w, []string{"SCRATCH_GUARD=" + level, "SCRATCH_POLICY=" + policy}, args...)
			r.Expect(0, "guard: "+level)
			assert.Equal(t, map[string]string{"clean-up": done, "fixed-early": done, "repository": done},
				outcomes(r.Result))
			w.AssertUnchanged(before)
		}
		w.AssertNothingLeft()

		plain(t, w, args...).Expect(0)
		assert.NoDirExists(t, w.Path("~/.config/app"))
		assert.DirExists(t, w.Path("~/.app-state"))
		assert.Equal(t, "accident\n", w.Read("~/repo.git/config"))
	})
}

func variables(r world.Result) map[string]string {
	vars := map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^variable (\w+)=(.*)$`).FindAllStringSubmatch(r.Stdout, -1) {
		vars[m[1]] = m[2]
	}
	return vars
}

func TestATokenReachesNoTestChildLogOrReport(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t-of-the-caller"
	names := []string{
		"AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "HTTPS_PROXY", "GIT_ASKPASS", "FLEET_VAULTS_DIR",
		"GOOGLE_API_KEY",
	}
	world.Each(t, func(t *testing.T, w *world.World) {
		accidents(w)
		configure(w, "pass: [STAND_IN, RUST_LOG, UNSET]", "env: {MODE: unit, DATA: $SCRATCH_ROOT/data}")
		w.Env["RUST_LOG"], w.Env["MODE"], w.Env["XDG_DATA_HOME"] = "debug", "production", w.Dir+"/data"
		for _, name := range names {
			w.Env[name] = secret
		}
		args := only("TestEnvironment", "TestGolden")

		r := guardedWith(t, w, []string{"SCRATCH_KEEP=1"}, append([]string{"-x"}, args...)...)
		r.Expect(3, "child ").Lacks(append(names, secret, "in home ")...)
		vars := variables(r.Result)
		for _, name := range []string{
			"HOME", "TMPDIR", "SCRATCH_ROOT", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
		} {
			assert.True(t, strings.HasPrefix(vars[name], w.Base+"/"), "%s=%s", name, vars[name])
		}
		assert.Equal(t, "debug", vars["RUST_LOG"])
		assert.Equal(t, "unit", vars["MODE"])
		assert.Equal(t, vars["SCRATCH_ROOT"]+"/data", vars["DATA"])
		assert.NotContains(t, vars, "UNSET")
		assert.NotContains(t, vars, "GOCACHE")

		require.NotEmpty(t, w.Roots(), "the root was to be kept")
		require.NoError(t, filepath.WalkDir(w.Dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			assert.False(t, strings.Contains(string(data), secret), path)
			return err
		}))

		assert.Equal(t, secret, variables(plain(t, w, args...).Expect(0))["GITHUB_TOKEN"], "without the guard")
	})
}

func TestEachTestBinaryHasItsOwnHome(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("go.mod", "module example.com/two\n\ngo 1.25\n")
	for _, name := range []string{"a", "b"} {
		w.Write(name+"/mark_test.go", `package mark

import ("os"; "testing")

func TestMark(t *testing.T) {
	for _, name := range []string{"HOME", "TMPDIR"} {
		if err := os.Mkdir(os.Getenv(name)+"/mark", 0o755); err != nil {
			t.Error(err)
		}
	}
}
`)
	}
	guarded(t, w).Expect(0, "ok  \texample.com/two/a", "ok  \texample.com/two/b")
	plain(t, w, "./...").Expect(1, "file exists")
}

func TestNothingIsDownloaded(t *testing.T) {
	t.Parallel()
	const sum = " h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork("192.0.2.1")
		proxy, origin := serve(w, "tcp", "192.0.2.1:8080"), serve(w, "tcp", "192.0.2.1:443")
		w.Env["GOMODCACHE"], w.Env["GOPROXY"] = w.Mkdir(w.Dir+"/modules"), "http://192.0.2.1:8080"
		w.Files(map[string]string{
			"go.mod":    "module example.com/app\n\ngo 1.25\n\nrequire 192.0.2.1/absent v1.0.0\n",
			"go.sum":    "192.0.2.1/absent v1.0.0" + sum + "192.0.2.1/absent v1.0.0/go.mod" + sum,
			"a_test.go": "package app\n\nimport _ \"192.0.2.1/absent\"\n",
		})
		check := func(name string, source *server, advice string) {
			t.Run(name, func(t *testing.T) {
				guarded(t, w).Expect(4, advice)
				assert.Zero(t, proxy.visits(t)+origin.visits(t))
				plain(t, w).Expect(1)
				assert.NotZero(t, source.visits(t), "without the guard")
			})
		}
		check("module", proxy, "go mod download")
		w.Env["GOPRIVATE"] = "192.0.2.1"
		check("GOPRIVATE", origin, "go mod download")
		delete(w.Env, "GOPRIVATE")
		w.Run("go", "env", "-w", "GONOPROXY=192.0.2.1").Expect(0)
		check("go env -w", origin, "go mod download")

		w.Write("go.mod", "module example.com/app\n\ngo 1.99.0\n")
		w.Env["GOTOOLCHAIN"] = "auto"
		check("toolchain", proxy, "1.99.0")
	})
}

func TestGOFLAGSSlipsNoToolIntoTheRun(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		mark := w.Dir + "/tool-ran"
		tool := w.Write(w.Dir+"/tool", "#!/bin/sh\n: > "+mark+"\nexec \"$@\"\n")
		swapped := w.Write(w.Dir+"/swapped.go", "package probe\n\nfunc init() { println(\"swapped in\") }\n")
		overlay := w.Write(w.Dir+"/overlay.json", `{"Replace": {"`+w.Path("extra_test.go")+`": "`+swapped+`"}}`)
		flags := []string{"-exec=" + tool, "--toolexec=" + tool, "-overlay=" + overlay}
		args := only("TestProbe")

		// The run may drop the flags or refuse them.
		assertKeptOut := func(how string, env ...string) {
			r := guardedWith(t, w, env, args...)
			r.Lacks("swapped in")
			require.NoFileExists(t, mark, how)
			if r.Code != 0 {
				r.Expect(2, "GOFLAGS")
			}
		}
		delete(w.Env, "GOFLAGS")
		assertKeptOut("variable", "GOFLAGS="+strings.Join(flags, " "))
		assertKeptOut("quoted", "GOFLAGS='"+strings.Join(flags, "' '")+"'")
		w.Run("go", "env", "-w", "GOFLAGS="+strings.Join(flags, " ")).Expect(0)
		assertKeptOut("go env -w")
		assertKeptOut("go env -w under an empty variable", "GOFLAGS=")

		plain(t, w, args...).Expect(0, "swapped in")
		assert.FileExists(t, mark)

		require.NoError(t, os.Remove(mark))
		w.Run("go", "env", "-u", "GOFLAGS").Expect(0)
		guarded(t, w, "-exec", tool, ".").Expect(2, "-exec")
		assert.NoFileExists(t, mark)
	})
}
