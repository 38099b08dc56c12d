//go:build integration && linux

// Package unchanged_test compares runs with and without the guard. It must change no answer that a program gets
// inside its sandbox, and miss no access to the real home.
package unchanged_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const here = "magefiles/internal/e2e/unchanged/testdata/"

var policies = []string{"strict", "standard"}

// compile builds a C file of this repository as a static program with musl, which any user can run.
func compile(t *testing.T, source string) string {
	t.Helper()
	compiler, name := world.Need(t, "musl-gcc"), strings.TrimSuffix(filepath.Base(source), ".c")
	return filepath.Join(world.Cached(t, "musl-"+name, func(dir string) error {
		return world.Host(dir, nil, compiler, "-static", "-w", "-o", name, world.Repo(source))
	}), name)
}

// asSuite runs a command as a guarded test runner, which may listen, and start bash with any children.
func asSuite(w *world.World, policy string, args ...string) world.Result {
	w.Write("scratch.yaml", fmt.Sprintf(`guard: kernel
test:
  suites:
    it:
      run: %s
      policy: %s
      lease: ["..."]
      programs: {bash: {run: bash <rest>, children: any, pass: ["*"]}}
`, words(args), policy))
	return w.Scratch("test", "it")
}

// asApp runs a command as the init of a guarded app.
func asApp(t *testing.T, w *world.World, args ...string) world.Result {
	world.Program(t, "testdata/programs/testapp")
	w.Write("scratch.yaml", "guard: kernel\napps: {it: {run: testapp, init: ["+words(args)+"]}}\n")
	return w.Scratch("run", "it", "--", "true")
}

// words writes a YAML list.
func words(args []string) string {
	var quoted []string
	for _, arg := range args {
		quoted = append(quoted, strconv.Quote(arg))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
