package starter

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/project"
	"github.com/scratchkit/scratchkit/ports"
)

type files = map[string]string

const adopted = "module x\n\ntool " + mage + "\n\nrequire " + module + " v1.2.3\n"

var targets = Targets{
	Names:    map[string][]string{"scratch": {"run", "up"}, "stack": {"down", "reset"}, "test": {"safe", "suite"}},
	Taskfile: "tasks: {}\n",
}

func write(t *testing.T, dir string, all files) {
	for name, text := range all {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}

func planFor(t *testing.T, dir string, release Release) Plan {
	p, err := For(dir, "", release, targets)
	require.NoError(t, err)
	return p
}

// apply plans for a repo with the given files, and writes the new ones.
func apply(t *testing.T, have files) (p Plan, dir string, written files) {
	dir, written = t.TempDir(), files{}
	write(t, dir, have)
	write(t, dir, files{".git": ""})
	p = planFor(t, dir, Release{Version: "v1.2.3"})
	for _, f := range p.Files {
		require.NotContains(t, have, f.Name)
		written[f.Name] = f.Text
	}
	write(t, dir, written)
	return p, dir, written
}

func TestTheFirstAppIsWhatTheRepoServesAndTheFilesLoad(t *testing.T) {
	const server = "package main\nfunc main() { serve(os.Getenv(\"PORT\")) }"
	for name, c := range map[string]struct {
		have files
		run  string
	}{
		"empty":      {nil, "sleep 3600"},
		"Go library": {files{"go.mod": adopted, "lib.go": "package lib"}, "sleep 3600"},
		"Go tool":    {files{"go.mod": adopted, "main.go": "package main\nfunc main() {}"}, "sleep 3600"},
		"Go server": {files{"go.mod": adopted, "main.go": "package main\nfunc main() {}",
			"cmd/api/main.go": server}, "./cmd/api $SCRATCH_BUILD/app"},
		"Vite": {files{"package.json": `{"scripts": {"dev": "vite", "test": "node --test"}}`},
			"npm run dev -- --host 127.0.0.1 --port $PORT"},
		"Vite library": {files{"package.json": `{"scripts": {"dev": "vite build --watch"}}`}, "sleep 3600"},
		"Next": {
			files{"package.json": `{"scripts": {"dev": "next dev"}}`, "playwright.config.ts": ""}, "npm run dev",
		},
		"Node": {files{"package.json": `{"scripts": {"start": "node a.js"}}`,
			"a.js": "listen(process.env.PORT)"}, "npm run start"},
		"broken manifest": {files{"package.json": `{"scripts": [`}, "sleep 3600"},
		"Rust beside Node": {files{"Cargo.toml": "", "src/main.rs": `var("PORT")`,
			"package.json": `{"scripts": {"dev": "tsc -w"}}`}, "cargo run"},
	} {
		t.Run(name, func(t *testing.T) {
			_, dir, _ := apply(t, c.have)
			p, err := project.Load(dir)
			require.NoError(t, err)
			require.NoError(t, p.Check())
			spec, err := p.App("app")
			require.NoError(t, err)
			assert.Contains(t, strings.Join(append(spec.Build, spec.Run...), " "), c.run)
			_, err = ports.Load(filepath.Join(dir, "dev-ports.yaml"))
			assert.NoError(t, err)
			assert.Empty(t, planFor(t, dir, Release{}).Files, "a second init has nothing to write")
		})
	}
}

func TestTheOtherEndingCountsAsTheFile(t *testing.T) {
	p, _, written := apply(t, files{"go.mod": adopted, "scratch.yml": "", "dev-ports.yml": ""})
	assert.Equal(t, []string{"scratch.yml", "dev-ports.yml"}, p.Kept)
	assert.Len(t, written, 1)
}

func TestImportsGoBesideTheMagefilesThatExist(t *testing.T) {
	const own = "//go:build mage\n\npackage main\n"
	for existing, want := range map[string]string{"lib.txt": "magefiles/magefile.go",
		"magefiles/magefile.go": "magefiles/scratchkit.go", "build.go": "magefile_scratch.go"} {
		_, _, written := apply(t, files{"go.mod": adopted, existing: own})
		assert.Contains(t, written[want], "//mage:import scratch\n", existing)
	}
	p, _, written := apply(t, files{
		"go.mod": adopted, "magefiles/a.go": own + "func (Test) Suite() {}\nfunc (Scratch) Pad() {}\n",
	})
	assert.Contains(t, written["magefiles/scratchkit.go"], "//mage:import kittest\n")
	assert.Equal(t, []string{"go tool mage scratch:run app", "go tool mage kittest:safe"}, p.Next)
	assert.Contains(t, p.Direct, "scratch test")
}

func TestTheTargetsOfALiveStackGiveWayToTheReposOwn(t *testing.T) {
	const own, stack = "//go:build mage\n\npackage main\n", "\n\t_ \"" + module + "/magefiles/stack\""
	_, _, written := apply(t, files{"go.mod": adopted})
	assert.Contains(t, written["magefiles/magefile.go"], "//mage:import scratch"+stack)

	p, _, written := apply(t, files{"go.mod": adopted, "magefiles/a.go": own + "func (Scratch) Reset() {}\n"})
	assert.Contains(t, written["magefiles/scratchkit.go"], "//mage:import kitscratch"+stack)
	assert.Contains(t, p.Next, "go tool mage scratch:run app")
}

func TestOnlyTheMissingImportsAreAddedAndTheReposAliasesAreUsed(t *testing.T) {
	magefile := func(imports string) files {
		return files{"go.mod": adopted, "magefiles/a.go": "package main\n\nimport (\n" +
			strings.ReplaceAll(imports, "KIT", module+"/magefiles") + "\n)\n"}
	}
	p, _, written := apply(t, magefile("\"KIT/project\"\n//mage:import e2e\n_ \"KIT/scratch\""))
	assert.Contains(t, written["magefiles/scratchkit.go"], "/magefiles/test")
	assert.NotContains(t, written["magefiles/scratchkit.go"], "/magefiles/scratch")
	assert.Equal(t, []string{"go tool mage e2e:run app", "go tool mage test:safe"}, p.Next)

	p, _, written = apply(t, magefile("\"KIT/scratch\" // mage:import e2e\n//mage:import\r\n\"KIT/test\""))
	assert.NotContains(t, written, "magefiles/scratchkit.go")
	assert.Equal(t, []string{"go tool mage e2e:run app", "go tool mage safe"}, p.Next)
}

func TestOnlyANewModuleIsCompletedWithoutAsking(t *testing.T) {
	get := "get -tool " + module + "/magefiles/cmd/scratch@v1.2.3 " + mage + "@" + mageVersion
	p, _, written := apply(t, nil)
	assert.Contains(t, written, "magefiles/go.mod")
	assert.Equal(t, "go -C magefiles "+get, strings.Join(p.Fetch, " "))
	assert.Equal(t, []string{"go -C magefiles tool mage -w .. scratch:run app"}, p.Next)

	p, _, _ = apply(t, files{"go.mod": "module x\n", "vendor/modules.txt": ""})
	assert.Empty(t, p.Fetch)
	assert.Equal(t, []string{"go " + get, "go mod vendor"}, p.Next[:2])

	p, _, _ = apply(t, files{
		"go.mod": "module x\nrequire (\n\t" + module + " v1.0.0\n\t" + mage + " v1.99.0 // indirect\n)\n",
	})
	assert.Regexp(t, `scratch@v1\.0\.0 .*mage@v1\.99\.0$`, p.Next[0], "the repo's own versions stay")
}

func TestWhatTheCommandsDoToGoModIsSaidFirst(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, files{".git": "", "go.mod": "module x\n\ngo 1.21\n"})
	notes := strings.Join(planFor(t, dir, Release{Checkout: "/src/kit"}).Notes, "\n")
	assert.Contains(t, notes, "from 1.21 to "+goVersion)
	assert.Contains(t, notes, "/src/kit, by a replace line")

	write(t, dir, files{"go.mod": "module x\n\ngo " + goVersion + "\n"})
	assert.Empty(t, planFor(t, dir, Release{Version: "v1.2.3"}).Notes)
}

func TestNodeTestsAreAmongTheNextCommands(t *testing.T) {
	p, _, _ := apply(t, files{"package.json": `{"scripts": {"test": "node --test"}}`})
	assert.Contains(t, p.Next, "go -C magefiles tool mage -w .. test:suite node")
	assert.Equal(t, []string{"scratch run app", "scratch test node"}, p.Direct)
}

func TestATaskfileGetsOneToInclude(t *testing.T) {
	p, _, written := apply(t, files{"Taskfile.yml": "version: '3'\n"})
	assert.Equal(t, targets.Taskfile, written["Taskfile.scratch.yml"])
	assert.Contains(t, p.Notes[0], "taskfile: Taskfile.scratch.yml")
}

func TestVersionsAreThoseOfThisModule(t *testing.T) {
	mod := read("../../..", "go.mod")
	assert.Contains(t, mod, "module "+module+"\n")
	assert.Contains(t, mod, "\ngo "+goVersion+"\n")
	assert.Contains(t, mod, mage+" "+mageVersion+"\n")
}
