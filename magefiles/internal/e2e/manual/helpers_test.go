//go:build integration && linux

// Package manual checks the links of the README and docs/, and follows the getting-started page. It runs every YAML and
// Go snippet of the other pages, as an unprivileged user, in a stand-in project.
//
// A snippet is a whole file, and can stay short because the project has what it is likely to name:
//
//   - An app whose command is ./NAME gets a program that does what the app's kind, scheme and ready.log promise.
//   - ./cmd/NAME is a Go server for any NAME, and ./NAME/... is a package whose test listens on loopback.
//   - testdata/checkout has the rest, such as ./e2e, db/schema.sql and a scratch.yaml. Add to it what a new
//     snippet needs.
//
// Other people's programs, such as nginx and psql, are the real ones.
package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const testdata = "magefiles/internal/e2e/manual/testdata/"

// eachSnippet runs test for every snippet of a language in a new project, and checks that all its runs were guarded.
func eachSnippet(t *testing.T, language string, test func(t *testing.T, w *world.World, text string)) {
	t.Parallel()
	for name, text := range world.AllSnippets(t, language) {
		if strings.HasPrefix(name, tutorial) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world.Each(t, func(t *testing.T, w *world.World) {
				populate(t, w, text)
				report, before := w.Report(), w.Snapshot(".", "../schemas")
				test(t, w, text)
				for _, run := range report() {
					assert.Empty(t, run.UnguardedSuites, run.Name)
				}
				w.AssertUnchanged(before)
				w.AssertNothingLeft()
			})
		})
	}
}

func populate(t *testing.T, w *world.World, snippet string) {
	t.Helper()
	world.ScratchBin(t)
	world.Program(t, testdata+"standin")
	w.Copy(testdata+"checkout", ".")
	w.Write("go.mod", "module example.com/app\n\ngo 1.26\n")
	w.Mkdir("../schemas")
	delete(w.Env, "SCRATCH_VERBOSE")
	for _, dir := range regexp.MustCompile(`\./cmd/[\w-]+`).FindAllString(snippet, -1) {
		w.Copy(testdata+"standin/main.go", dir+"/main.go")
	}
	for _, m := range regexp.MustCompile(`(\./[\w-]+)/\.\.\.`).FindAllStringSubmatch(snippet, -1) {
		w.Copy(testdata+"checkout/desk", m[1])
	}
	w.Env["PATH"] = w.Mkdir(w.Dir+"/bin") + ":" + w.Env["PATH"] + ":/usr/sbin"
	if os.Geteuid() == 0 {
		w.StandInAccount()
		w.PrivateNetwork() // A snippet may name a fixed port.
	}
}

// need skips the test unless the program is installed, and makes sure that the world's user can run it.
func need(t *testing.T, w *world.World, program string) {
	t.Helper()
	if w.Run("sh", "-c", `command -v "$0"`, program).Code != 0 {
		w.Copy(world.Need(t, program), w.Dir+"/bin/"+program)
	}
}

// script writes an executable shell script.
func script(t *testing.T, w *world.World, path, body string) {
	t.Helper()
	require.NoError(t, os.Chmod(w.Write(path, "#!/bin/sh\n"+body+"\n"), 0o755))
}
