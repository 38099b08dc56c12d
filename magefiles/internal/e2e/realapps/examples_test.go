//go:build integration && linux

// Package realapps_test boots real programs under the guard.
package realapps_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/project"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// example makes an example the checkout of w, whose account gets the stand-in home if it can.
func example(t testing.TB, w *world.World, name string, programs ...string) {
	t.Helper()
	w.Copy("testdata/examples/"+name, ".")
	w.Env["SCRATCH_GUARD"] = "kernel"
	if bins, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(bins) > 0 {
		w.Env["PATH"] += ":" + bins[len(bins)-1]
	}
	if os.Geteuid() == 0 {
		w.StandInAccount()
	}
	for _, program := range programs {
		need(t, w, program)
	}
	if name == "vite" {
		w.Copy(world.NodeModules(t, "testdata/examples/vite"), "node_modules")
	}
}

// need finds a program that the world's user can run.
func need(t testing.TB, w *world.World, program string) string {
	t.Helper()
	found := w.Run("sh", "-c", `command -v "$0"`, program)
	if found.Code != 0 {
		world.Skip(t, "%s is not installed for user %d", program, w.UID)
	}
	return strings.TrimSpace(found.Stdout)
}

// litter puts into the home the project files that toolchains look for above a checkout, all broken.
func litter(w *world.World) {
	for _, name := range []string{
		"package.json", "tsconfig.json", "Cargo.toml", ".cargo/config.toml", "src/Cargo.toml", "pyproject.toml",
	} {
		w.Write("~/"+name, "} not for this checkout\n")
	}
}

var examples = []struct {
	dir, app string
	programs []string
}{
	{"redis", "redis", []string{"redis-server", "redis-cli"}},
	{"redis", "daemon", []string{"redis-server", "redis-cli"}},
	{"postgres", "postgres", []string{"initdb", "psql"}},
	{"etcd", "etcd", []string{"etcd", "etcdctl", "curl"}},
	{"caddy", "caddy", []string{"caddy", "curl"}},
	{"vite", "vite", []string{"npm", "curl"}},
	{"python", "python", []string{"python3", "curl"}},
	{"java", "java", []string{"javac", "curl"}},
	{"go", "go", []string{"go", "curl"}},
	{"rust", "rust", []string{"cargo", "cc", "curl"}},
}

// Each suite uses its program, restarts it and uses it again.
func TestExamplesPassAndLeaveNothing(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for _, e := range examples {
		t.Run(e.app, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			example(t, w, e.dir, e.programs...)
			litter(w)
			before := w.Snapshot("node_modules/.vite", "node_modules/.vite-temp", "node_modules/.cache")
			w.Scratch("run", e.app).Expect(0, "+ scratch restart", "isolation proven by the kernel guard")
			w.AssertUnchanged(before)
			w.AssertNothingLeft()
		})
	}
}

func TestExamplesPassWithLandlockAlone(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for _, e := range examples {
		t.Run(e.app, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			example(t, w, e.dir, e.programs...)
			w.Env["SCRATCH_GUARD"] = "landlock"
			w.Scratch("run", e.app).Expect(0, "not proven: the guard level landlock")
			w.AssertNothingLeft()
		})
	}
}

func TestExamplesNeedNoExceptions(t *testing.T) {
	t.Parallel()
	for _, e := range examples {
		p, err := project.Load(world.Repo("testdata/examples", e.dir))
		require.NoError(t, err)
		spec, err := p.App(e.app)
		require.NoError(t, err)
		assert.Zero(t, spec.Allow, e.app)
		assert.Zero(t, spec.Ignore, e.app)
	}
}

func TestPostgresStartedByRootRunsAsItsUser(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "run an app as another user")
	w := world.New(t)
	example(t, w, "postgres", "initdb", "psql")
	// Root's home is closed to other accounts, and so is a checkout in it.
	require.NoError(t, os.Chmod(w.Home, 0o700))
	w.Scratch("run", "postgres").Expect(0, "isolation proven by the kernel guard")
	w.AssertNothingLeft()

	w.Write("scratch.yaml", w.Read("scratch.yaml")+"    user: root\n")
	w.Scratch("run", "postgres").Expect(4, "cannot be run as root")
}

// drop removes a setting from scratch.yaml.
func drop(t *testing.T, w *world.World, setting string) {
	t.Helper()
	config := w.Read("scratch.yaml")
	require.Contains(t, config, setting)
	w.Write("scratch.yaml", strings.Replace(config, setting, "", 1))
}

func TestJavaWithoutItsToolchainIsBlockedAndToldOfIt(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.NeedRoot(t, "give the account a stand-in home")
	w := world.Unprivileged(t)
	example(t, w, "java", "javac", "curl")
	drop(t, w, "toolchains: [java]")
	// The JVM's counters in /tmp are the first violation.
	before := w.Snapshot()
	w.Scratch("run", "java").Expect(3, "process java", "toolchains: [java]")
	w.AssertUnchanged(before)

	w.Write("scratch.yaml", strings.Replace(w.Read("scratch.yaml"), "java Server", "java -XX:-UsePerfData Server", 1))
	w.Scratch("run", "java").Expect(3, "write "+w.Path("~/.visits")+"  (real home)", "toolchains: [java]")
	assert.NoFileExists(t, w.Path("~/.visits"))
	w.AssertNothingLeft()

	w.Env["SCRATCH_GUARD"] = "env"
	w.Scratch("run", "java").Expect(0)
	assert.FileExists(t, w.Path("~/.visits"))
}

func TestOtherRuntimesAreToldOfTheirToolchain(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ example, toolchain, program string }{
		{"vite", "node", "npm"}, {"rust", "rust", "cargo"},
	} {
		t.Run(c.toolchain, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			example(t, w, c.example, c.program)
			// Without its toolchain npm would ask its registry for updates.
			w.PrivateNetwork()
			setting := fmt.Sprintf("toolchains: [%s]", c.toolchain)
			drop(t, w, setting)
			w.Scratch("run", c.example).Expect(3, setting)
		})
	}
}

func TestFourCopiesOfTheWebAppEachHaveTheirOwnData(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	example(t, w, "web", "initdb", "psql", "redis-server", "curl")
	// No suite ends until all four have written, so all four run at the same time.
	meeting := w.Mkdir("meeting")
	w.Write("suite.sh", w.Read("suite.sh")+fmt.Sprintf(`set +x
touch %[1]s/"$SCRATCH_PORT"
until [ "$(ls %[1]s | wc -l)" = 4 ]; do sleep 0.1; done
test "$(curl -fsS "$SCRATCH_URL/guests" -d name=third)" = 3
test "$(curl -fsS "$SCRATCH_URL/guests" | wc -l)" = 3
`, meeting))
	before := w.Snapshot("meeting")
	var runs []*world.Proc
	for range 4 {
		runs = append(runs, w.Start("scratch", "run", "web"))
	}
	world.Eventually(t, func() error {
		for _, run := range runs {
			if run.Exited() {
				run.Wait().Expect(0)
				return nil
			}
		}
		return fmt.Errorf("none has ended; the first says\n%s", runs[0].SoFar())
	})
	for _, run := range runs {
		run.Wait().Expect(0, "db: isolation proven", "cache: isolation proven", "web: isolation proven")
	}
	w.AssertUnchanged(before)
	w.AssertNothingLeft()
}
