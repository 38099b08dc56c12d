//go:build integration && linux

package adopt

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const server = `package main

import (
	"log"
	"net/http"
	"os"
)

func main() { log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil)) }
`

const serverTest = `package main

import (
	"net/http/httptest"
	"testing"
)

func TestListens(t *testing.T) { httptest.NewServer(nil).Close() }
`

const ownMagefile = `//go:build mage

package main

import (
	"fmt"

	"github.com/magefile/mage/mg"
)

type (
	Scratch mg.Namespace
	Test    mg.Namespace
)

func (Scratch) Pad() { fmt.Println("own pad") }

func (Test) Lint() { fmt.Println("own lint") }
`

const backupImport = `//go:build mage

package main

import (
	//mage:import scratch
	_ "github.com/scratchkit/scratchkit/magefiles/backup"
)
`

// checkTargets runs the imported targets beside the repo's own, without the backup import and with it.
func checkTargets(w *world.World, revendor func(), mage ...string) {
	run := func(args ...string) world.Result { return w.Run(slices.Concat(mage, args)...) }
	passed := "test:safe: passed"
	if strings.Contains(w.Read("scratch.yaml"), "{unit:") { // a repo without Go tests runs its suites
		passed = "test:suite unit: passed"
	}
	run("scratch:sweep", "scratch:pad", "test:lint", "test:safe", "scratch:backup").
		Expect(2, "sweep: removed", "own pad", "own lint", passed,
			`Unknown target specified: "scratch:backup"`)

	w.Write("magefiles/backup.go", backupImport)
	w.Write("scratch.yaml", strings.Replace(w.Read("scratch.yaml"), "  app:", "  backup:", 1))
	revendor()
	run("scratch:init", "scratch:run", "backup", "test:safe", "scratch:backup", "--", "and well").
		Expect(0, "backup: guard: kernel", passed, "and well").Lacks("wrote ")
	w.AssertNothingLeft()
}

// composeFile names a database that every server already has.
const composeFile = `services:
  db:
    image: postgres
    environment: {POSTGRES_USER: shop, POSTGRES_PASSWORD: secret, POSTGRES_DB: template1}
    ports: ["5433:5432"]
`

const databaseTest = `package main

import (
	"os/exec"
	"testing"
)

func TestDatabase(t *testing.T) {
	out, err := exec.Command("psql", "-XAtqc", "create table t (); select user",
		"postgres://shop:secret@127.0.0.1:5433/template1").CombinedOutput()
	t.Logf("%v: %s", err, out)
}
`

// checkDraft drafts scratch.yaml again from a compose file. Then the command and the mage targets each run the app and
// a test that has the address and the account of that file.
func checkDraft(t *testing.T, w *world.World, scratch string) {
	world.Need(t, "psql")
	require.NoError(t, os.Remove(w.Path("scratch.yaml")))
	w.Files(map[string]string{"dev/compose.yaml": composeFile, "db_test.go": databaseTest})
	w.Run(scratch, "init", "--from", "dev/compose.yaml").Expect(0, "drafted from dev/compose.yaml")
	w.Write("scratch.yaml", w.Read("scratch.yaml")+"test: {needs: [db]}\n")
	const app, row = "app: passed", "<nil>: shop\n"
	w.Run(scratch, "run", "app").Expect(0, app)
	w.Run(scratch, "test", "--", "-v", "-count=1").Expect(0, row)
	w.Run("go", "tool", "mage", "scratch:run", "app", "test:safe", "--", "-v", "-count=1").Expect(0, app, row)
	w.AssertNothingLeft()
}

func goRepo(w *world.World) {
	w.Files(map[string]string{
		"go.mod": "module example.com/app\n\ngo 1.26.0\n", "main.go": server, "main_test.go": serverTest,
		"magefiles/magefile.go": ownMagefile,
	})
}

func TestTheFirstScreenOfTheREADMEGivesAGuardedRun(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Files(map[string]string{
		"~/src/your-repo/go.mod": "module example.com/app\n\ngo 1.26.0\n", "~/src/your-repo/main.go": server,
		"~/src/your-repo/main_test.go": serverTest,
	})
	w.UseRealGOROOT()
	w.Env["GOFLAGS"] = "-buildvcs=false -count=1" // with vet, as a user has it
	w.Env["GOBIN"] = w.Dir + "/bin"
	w.Env["PATH"] = w.Env["GOBIN"] + ":" + w.Env["PATH"]
	w.Do(world.Cmd{
		Args: []string{"sh", "-ec", world.Snippets(t, "README.md", "sh")[0]},
		Dir:  w.Copy(world.Repo(), "~/src/scratchkit"),
	}).Expect(0, "ok  \texample.com/app", "test:safe: guard: kernel", "the app is up at http://127.0.0.1:",
		"app: passed")
	assert.FileExists(t, w.Env["GOBIN"]+"/scratch")
	w.AssertNothingLeft()
}

func TestAGoModuleAdoptsItFromAGitURL(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	version := fromGit(t, w)
	goRepo(w)
	w.Write("~/.gitconfig", "") // the README's lines must set that up
	lines := strings.ReplaceAll(world.Snippets(t, "README.md", "sh")[2], "/srv/git/scratchkit", w.Dir+"/origin")
	output := follow(t, w, w.Run("sh", "-ec", lines))
	assert.Contains(t, output, "the app is up at http://127.0.0.1:")
	assert.Contains(t, output, "ok  \texample.com/app")
	assert.Equal(t, ownMagefile, w.Read("magefiles/magefile.go"))
	checkTargets(w, func() {}, "go", "tool", "mage")
	checkDraft(t, w, install(w, version))
}

func TestAGoModuleAdoptsItFromAZipAndVendorsIt(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.New(t)
	version := fromZip(t, w)
	goRepo(w)
	scratch := install(w, version)
	w.Run(scratch, "version").Expect(0, "scratch "+version+" ")
	assert.Contains(t, follow(t, w, w.Run(scratch, "init")), "app: passed")

	online := []string{"GOPROXY=" + w.Env["GOPROXY"], "GOMODCACHE=" + w.Env["GOMODCACHE"]}
	vendor := func() { w.Do(world.Cmd{Args: []string{"go", "mod", "vendor"}, Env: online}).Expect(0) }
	vendor()
	w.Env["GOPROXY"], w.Env["GOMODCACHE"] = "off", w.Mkdir(w.Dir+"/empty")
	checkTargets(w, vendor, "go", "tool", "mage")
	checkDraft(t, w, scratch)
}

func TestARepoThatIsNoGoModuleAdoptsIt(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for name, c := range map[string]struct {
		world func(testing.TB) *world.World
		route route
	}{
		// Each route has the user that it has above, so that the toolkit is compiled once for both tests.
		"git URL": {world.Unprivileged, fromGit}, "zip": {world.New, fromZip},
	} {
		if name == "git URL" && !world.Soak {
			continue // TestAGoModuleAdoptsItFromAGitURL takes this route in every run
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := c.world(t)
			scratch := install(w, c.route(t, w))
			w.Write("README.md", "No Go here.\n")
			output := follow(t, w, w.Run(scratch, "init").Expect(0, "wrote  magefiles/go.mod"))
			assert.Contains(t, output, "the app is up in "+w.Base)
			assert.NoFileExists(t, w.Path("go.mod"))
			assert.NoFileExists(t, w.Path("~/hello"))
			w.Write("magefiles/own.go", ownMagefile)
			w.Write("scratch.yaml", w.Read("scratch.yaml")+"\ntest: {suites: {unit: {run: cat README.md}}}\n")
			checkTargets(w, func() {}, "go", "-C", "magefiles", "tool", "mage", "-w", "..")
		})
	}
}
