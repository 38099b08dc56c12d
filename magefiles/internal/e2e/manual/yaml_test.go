//go:build integration && linux

package manual

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// file holds the keys that tell what a snippet is, and how to run it.
type file struct {
	Tasks, Ports map[string]any // of a Taskfile, and of dev-ports.yaml
	Apps         map[string]app
	Test         *struct{ Suites map[string]any }
}

type app struct {
	Use, Kind, Scheme        string
	Display                  bool
	Run, Needs, Ready, Suite any
	Suites                   map[string]any
}

func TestEveryYAMLSnippetRunsGreen(t *testing.T) {
	eachSnippet(t, "yaml", func(t *testing.T, w *world.World, text string) {
		require.NotRegexp(t, `\bisolate:`, text, "the manual shows the default, under which every suite is isolated")
		var f file
		require.NoError(t, yaml.Unmarshal([]byte(text), &f))
		switch {
		case f.Tasks != nil:
			need(t, w, "task")
			w.Copy("magefiles/Taskfile.yml", "Taskfile.scratch.yml")
			w.Write("Taskfile.yml", text)
			for name := range f.Tasks {
				w.Run("task", name).Expect(0, "isolation proven")
			}
		case f.Ports != nil:
			w.Write("dev-ports.yaml", text)
			w.Scratch("ports").Expect(0, slices.Collect(maps.Keys(f.Ports))...)
			w.Scratch("run", "app").Expect(0, "isolation proven")
		default:
			w.Write("scratch.yaml", text)
			installTools(t, w, text)
			runApps(t, w, f.Apps)
			runTests(t, w, f)
		}
	})
}

// installTools provides the programs of other people that a snippet names.
func installTools(t *testing.T, w *world.World, text string) {
	const tools = `\b(curl|dlv|esbuild|git|make|mousepad|nginx|node|npm|npx|psql|pytest|redis-cli|redis-server)\s`
	for _, m := range regexp.MustCompile(tools).FindAllStringSubmatch(text, -1) {
		need(t, w, m[1])
	}
	if strings.Contains(text, "initdb") {
		if bins, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(bins) > 0 {
			w.Env["PATH"] += ":" + bins[len(bins)-1]
		}
		need(t, w, "initdb")
	}
	if strings.Contains(text, "playwright test") {
		w.Copy(world.NodeModules(t, "harness/playwright"), "node_modules")
	}
}

// runApps runs each app that has a suite, and each that no other app would boot.
func runApps(t *testing.T, w *world.World, apps map[string]app) {
	var needed []string
	for _, a := range apps {
		a.install(t, w)
		needed = append(needed, words(a.Needs)...)
	}
	for _, name := range slices.Sorted(maps.Keys(apps)) {
		switch a := apps[name]; {
		case a.Suite != nil || a.Suites != nil:
			w.Scratch("run", name).Expect(0, "isolation proven")
		case !slices.Contains(needed, name):
			w.Scratch("run", name, "--", "scratch", "reset").Expect(0, "isolation proven")
		}
	}
}

// install checks that the app's service is there, or writes the program ./NAME that the app runs.
func (a app) install(t *testing.T, w *world.World) {
	if service, ok := services.Lookup(a.Use); ok {
		if _, err := service.Spec(a.Use).Software.Find(); err != nil {
			world.Skip(t, "%v", err)
		}
	}
	if a.Display {
		for _, program := range []string{"Xvfb", "dbus-daemon", "xdotool"} {
			need(t, w, program)
		}
		w.Copy("testdata/examples/editor/suite.sh", "suite.sh")
	}
	run := words(a.Run)
	if len(run) == 0 || !strings.HasPrefix(run[0], "./") {
		return
	}
	ready, _ := a.Ready.(map[string]any)
	line, _ := ready["log"].(string)
	script(t, w, run[0], fmt.Sprintf("exec standin %q %q %q", a.Kind, a.Scheme, line))
}

// runTests runs the Go tests and each suite of the section test. A snippet without apps has nothing else to run.
func runTests(t *testing.T, w *world.World, f file) {
	if f.Test == nil && f.Apps != nil {
		return
	}
	w.Scratch("test").Expect(0, "isolation proven")
	if f.Test == nil {
		return
	}
	for name, suite := range f.Test.Suites {
		if m := regexp.MustCompile(`dlv test .*--listen (\S+)`).FindStringSubmatch(fmt.Sprint(suite)); m != nil {
			debug(t, w, name, m[1])
		} else {
			w.Scratch("test", name).Expect(0, "no violation")
		}
	}
}

// debug runs a suite that is a headless Delve, and as its client lets the tests run to their end.
func debug(t *testing.T, w *world.World, suite, address string) {
	world.Slow(t) // Delve compiles the standard library without optimisation.
	world.NeedRoot(t, "give Delve's fixed port a private network")
	run := w.Start("scratch", "test", suite, "--", "./config")
	run.WaitFor("listening at")
	// Delve accepts only a client of its own user, and exits when that client does.
	w.Do(world.Cmd{
		Args:  []string{"dlv", "connect", "--allow-non-terminal-interactive", address},
		Env:   []string{"XDG_CONFIG_HOME=" + w.Tmp},
		Stdin: strings.NewReader("continue\nexit\n"),
	}).Expect(0, "exited with status 0")
	run.Wait().Expect(0, "PASS", "no violation")
}

// words returns the items of a YAML list, or the words of a string.
func words(value any) []string {
	if value == nil {
		return nil
	}
	return strings.Fields(strings.Trim(fmt.Sprint(value), "[]"))
}
