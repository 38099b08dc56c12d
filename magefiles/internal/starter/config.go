package starter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/internal/shell"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// A candidate is something in the repo that may be a server.
type candidate struct {
	name, dir string
	// start holds the keys that start it, and suite the one that tests it.
	start, suite string
	env          []entry
	// listens is set if the candidate shows signs of listening on $PORT. Any other candidate is written as a comment,
	// because its run would only time out.
	listens bool
}

// placeholderApp lets a repo with no known server see a guarded run at once.
func placeholderApp() candidate {
	run := `echo hello > "$HOME/hello" && echo ready && exec sleep 3600`
	if runtime.GOOS == "windows" {
		// Windows has neither sh nor sleep. ping waits a second between its tries.
		run = `cmd /d /c 'cd /d %USERPROFILE% && echo hello > hello && echo ready && ping -n 3600 127.0.0.1 > NUL'`
	}
	return candidate{name: "app", listens: true, suite: "suite: " + echo("the app is up in $SCRATCH_ROOT"),
		start: "# A stand-in that writes to its home, which is a scratch one. Put your server here, or remove it.\n" +
			"run: " + run + "\nready: {log: ready}"}
}

func placeholderSuite() string {
	return "suite: " + echo("the app is up at $SCRATCH_URL") + "  # put your suite here"
}

// echo returns a command that prints a text. On Windows echo is no program.
func echo(text string) string {
	if runtime.GOOS == "windows" {
		return "cmd /d /c echo " + text
	}
	return `echo "` + text + `"`
}

// builtApp is where a Go server is built. Windows starts no file that lacks an extension.
func builtApp() string {
	if runtime.GOOS == "windows" {
		return "$SCRATCH_BUILD/app.exe"
	}
	return "$SCRATCH_BUILD/app"
}

// config returns the text of scratch.yaml, and the name of an app to run first, or "".
func config(d *draft, isGo bool) (text, firstApp string) {
	var b strings.Builder
	if len(d.sources) > 0 {
		b.WriteString("# Drafted from " + strings.Join(d.sources, " and ") + ". The comments list what is not moved.\n")
	}
	b.WriteString("# An app runs in a scratch root, with a home of its own, and listens on $PORT.\n" +
		"# `scratch doctor` checks this file.\napps:\n" + d.text())
	var needs []*app
	for _, a := range d.apps {
		if a.isOwn && !a.isOff && a.kind == "" {
			firstApp = cmp.Or(firstApp, a.name)
		} else if a.service != nil && !a.from.IsOptional {
			needs = append(needs, a)
		}
	}
	if !slices.ContainsFunc(d.apps, func(a *app) bool { return a.isOwn }) {
		for _, c := range candidates(d.dir, isGo, len(needs) == 0) {
			name, prefix := d.freeName(c.name), "  "
			if c.listens {
				firstApp = cmp.Or(firstApp, name)
			} else {
				prefix = "  # "
				b.WriteString("  # Make it listen on $PORT, then take the comment marks away.\n")
			}
			lines := slices.Concat(strings.Split(c.start, "\n"), envLines(c.env), strings.Split(c.suite, "\n"))
			if len(needs) > 0 {
				lines = slices.Insert(lines, 0, "needs: "+names(needs))
			}
			b.WriteString(prefix + name + ":\n" + indent(prefix+"  ", lines) + "\n")
		}
	}
	b.WriteString(d.serviceHints())
	b.WriteString(testSection(d))
	return strings.TrimRight(b.String(), "\n") + "\n", firstApp
}

// candidates lists the servers that a repo may hold. The first that listens is named app, and comes first.
func candidates(dir string, isGo, wantsPlaceholder bool) []candidate {
	found := slices.Concat(nodeApps(dir), rustApps(dir))
	// Of the main packages, the first that reads PORT is offered, else the first.
	if commands := goCommands(dir); isGo && len(commands) > 0 {
		i := slices.IndexFunc(commands, func(c candidate) bool { return c.listens })
		found = slices.Insert(found, 0, commands[max(0, i)])
	}
	if i := slices.IndexFunc(found, func(c candidate) bool { return c.listens }); i >= 0 {
		found[0], found[i] = found[i], found[0]
		found[0].name = "app"
	} else if wantsPlaceholder {
		found = slices.Insert(found, 0, placeholderApp())
	}
	return found
}

// goCommands lists the main packages in dir, in its cmd, and directly below that.
func goCommands(dir string) (found []candidate) {
	for _, sub := range append([]string{".", "cmd"}, list(dir, "cmd", "")...) {
		var source string
		for _, f := range list(dir, sub, ".go") {
			if text := read(dir, f); !strings.HasSuffix(f, "_test.go") && !strings.Contains(text, "//go:build mage") {
				source += "\n" + text
			}
		}
		if strings.Contains(source, "\nfunc main()") && shell.Quote(sub) == sub {
			found = append(found, candidate{
				name: "go-server", dir: sub, listens: strings.Contains(source, `"PORT"`), suite: placeholderSuite(),
				start: "build: go build -o " + builtApp() + " " + strings.TrimSuffix("./"+sub, "/.") +
					"\nrun: " + builtApp(),
			})
		}
	}
	return found
}

type manifest struct{ Scripts, Dependencies, DevDependencies map[string]string }

func packageJSON(dir string) (m manifest) {
	text := yamltree.Text([]byte(read(dir, "package.json")))
	_ = json.Unmarshal([]byte(text), &m) // A broken file has no scripts.
	return m
}

func nodeApps(dir string) []candidate {
	scripts, name := packageJSON(dir).Scripts, "dev"
	if scripts[name] == "" {
		name = "start"
	}
	script := strings.Fields(scripts[name])
	// "vite build --watch" builds a library and starts no server.
	if len(script) == 0 || script[0] == "vite" && slices.Contains(script, "build") {
		return nil
	}
	c := candidate{name: "web", start: "run: npm run " + name + "\ntoolchains: [node]", suite: placeholderSuite()}
	switch script[0] {
	case "vite": // Vite ignores PORT.
		c.listens = true
		c.start = "run: npm run " + name + " -- --host 127.0.0.1 --port $PORT --strictPort\ntoolchains: [node]"
	case "next":
		c.listens, c.start = true, c.start+"\nallow: {write: [.next, next-env.d.ts]}"
		c.env = []entry{{name: "NEXT_TELEMETRY_DISABLED", value: "1"}}
	default:
		c.listens = slices.ContainsFunc(script, func(word string) bool {
			return strings.Contains(word, "$PORT") || strings.Contains(read(dir, word), "env.PORT")
		})
	}
	if first(dir, "playwright.config.ts", "playwright.config.js", "playwright.config.mjs") != "" {
		c.suite = "suite:\n  run: npx playwright test\n  toolchains: [playwright]"
	}
	return []candidate{c}
}

func rustApps(dir string) []candidate {
	if !exists(dir, "Cargo.toml") {
		return nil
	}
	return []candidate{{name: "rust-server", listens: strings.Contains(read(dir, "src/main.rs"), `"PORT"`),
		start: "build: cargo build\nrun: cargo run --offline\ntoolchains: [rust]", suite: placeholderSuite()}}
}

// serviceHints returns commented apps for the services that the draft lacks and that the repo has clients for.
func (d *draft) serviceHints() string {
	modules, m := directRequirements(d.dir), packageJSON(d.dir)
	var lines strings.Builder
	var names []string
	for _, name := range services.Names() {
		service, _ := services.Lookup(name)
		keys, driver := "use: "+name, goDriver(modules, service)
		if driver == "" {
			driver = firstWhere(service.NPMPackages, m.dependsOn)
			if service.URL != "" {
				keys += fmt.Sprintf(", dsn: %q", service.URL)
			}
		}
		isDrafted := func(a *app) bool { return a.service != nil && driversOf(*a.service) == name }
		if driver != "" && !slices.ContainsFunc(d.apps, isDrafted) {
			name = d.freeName(name)
			names = append(names, name)
			fmt.Fprintf(&lines, "  # %s: {%s}  # for %s\n", name, keys, driver)
		}
	}
	if len(names) == 0 {
		return ""
	}
	const advice = "  # Services that this repo has clients for. Take the comment marks away to use one.\n" +
		"  # For your tests, also write:  test: {needs: [%s], env: {THEIR_VARIABLE: $%s_DSN}}\n"
	return fmt.Sprintf(advice, names[0], variablePrefix(names[0])) + lines.String() + "\n"
}

// goDriver returns the first of the modules that is a client of a service, or "".
func goDriver(modules []string, service services.Service) string {
	return firstWhere(modules, func(module string) bool {
		return slices.ContainsFunc(service.GoModules, func(known string) bool {
			return module == known || strings.HasPrefix(module, known+"/") // such as a major version
		})
	})
}

func firstWhere(list []string, match func(string) bool) string {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return ""
}

// directRequirements lists the modules that the repo's own code imports.
func directRequirements(dir string) (modules []string) {
	goDir := above(dir, "go.mod")
	if goDir == "" {
		return nil
	}
	file, err := modfile.ParseLax("go.mod", []byte(read(goDir, "go.mod")), nil)
	if err != nil {
		return nil // go reports a broken file
	}
	for _, r := range file.Require {
		if !r.Indirect {
			modules = append(modules, r.Mod.Path)
		}
	}
	return modules
}

func (m manifest) dependsOn(name string) bool {
	return m.Dependencies[name] != "" || m.DevDependencies[name] != ""
}

// A runnerSuite is an entry of test.suites.
type runnerSuite struct{ name, run, toolchain, dir string }

// testSection makes `scratch test` reach the tests that the repo has. It is empty if that needs no setting.
func testSection(d *draft) string {
	var b strings.Builder
	dir, modules := d.dir, directRequirements(d.dir)
	for _, sub := range innerModules(dir) {
		modules = append(modules, directRequirements(filepath.Join(dir, sub))...)
	}
	b.WriteString(indent("  ", d.testKeys(func(s services.Service) string { return goDriver(modules, s) })))
	if len(innerModules(dir)) > 0 {
		b.WriteString("  modules: all  # every Go module that has tests\n")
	}
	for i, s := range runnerSuites(dir) {
		if i == 0 {
			b.WriteString("  suites:\n")
		}
		b.WriteString("    " + s.name + ":\n      run: " + s.run + "\n      toolchains: [" + s.toolchain + "]\n")
		if m := packageJSON(filepath.Join(dir, s.dir)); s.toolchain == "node" {
			driver := func(s services.Service) string { return firstWhere(s.NPMPackages, m.dependsOn) }
			b.WriteString(indent("      ", d.testKeys(driver)))
		}
	}
	if b.Len() == 0 {
		return ""
	}
	return "test:\n" + b.String()
}

// innerModules lists the Go modules below dir, whose tests `go test ./...` leaves out.
func innerModules(dir string) []string {
	return slices.DeleteFunc(projectDirs(dir, "."), func(sub string) bool {
		return sub == "." || path.Base(sub) == "magefiles" || !exists(dir, sub+"/go.mod")
	})
}

// runnerSuites gives a suite for each project of another language. The suite runs the project's own test command,
// since only that knows where the tests are. A project's suite also covers the projects of the same language
// in its subdirectories.
func runnerSuites(dir string) (suites []runnerSuite) {
	covered := map[string][]string{}
	for _, sub := range projectDirs(dir, ".") {
		for _, s := range suitesIn(filepath.Join(dir, sub)) {
			isAbove := func(other string) bool { return other == "." || strings.HasPrefix(sub, other+"/") }
			if slices.ContainsFunc(covered[s.toolchain], isAbove) {
				continue
			}
			covered[s.toolchain] = append(covered[s.toolchain], sub)
			if s.dir = sub; sub != "." {
				s.name += "-" + strings.Map(nameCharacter, sub)
				s.run = "cd " + shell.Quote(sub) + " && " + s.run
			}
			suites = append(suites, s)
		}
	}
	return suites
}

func nameCharacter(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' {
		return r
	}
	return '-'
}

func suitesIn(dir string) (suites []runnerSuite) {
	// npm init writes a script that only fails.
	if script := packageJSON(dir).Scripts["test"]; script != "" && !strings.Contains(script, "no test specified") {
		suites = append(suites, runnerSuite{name: "node", run: "npm test --", toolchain: "node"})
	}
	settings := read(dir, "pyproject.toml") + read(dir, "setup.cfg") + read(dir, "tox.ini") +
		read(dir, "requirements.txt") + read(dir, "requirements-dev.txt")
	if first(dir, "pytest.ini", "conftest.py", "tests/conftest.py") != "" || strings.Contains(settings, "pytest") {
		python := first(dir, ".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe")
		run := cmp.Or(python, "python3") + " -m pytest"
		suites = append(suites, runnerSuite{name: "python", run: run, toolchain: "python"})
	}
	if exists(dir, "Cargo.toml") {
		suites = append(suites, runnerSuite{name: "rust", run: "cargo test --offline", toolchain: "rust"})
	}
	return suites
}

// projectDirs lists sub and the directories below it, except for dependencies, test data and other checkouts.
func projectDirs(top, sub string) []string {
	dirs := []string{sub}
	entries, _ := os.ReadDir(filepath.Join(top, sub))
	skipped := []string{"node_modules", "vendor", "testdata", "fixtures", "target", "venv", "dist"}
	for _, e := range entries {
		below := path.Join(sub, e.Name())
		if e.IsDir() && !strings.ContainsAny(e.Name()[:1], "._") && !slices.Contains(skipped, e.Name()) &&
			!exists(top, below+"/.git") {
			dirs = append(dirs, projectDirs(top, below)...)
		}
	}
	return dirs
}
