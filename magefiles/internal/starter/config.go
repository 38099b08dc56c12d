package starter

import (
	"encoding/json"
	"runtime"
	"slices"
	"strings"
)

// A candidate is something in the repo that may be a server.
type candidate struct {
	name, keys string
	// listens is set if it shows signs of listening on $PORT. If not, a run
	// would only time out, so it is written as a comment.
	listens bool
}

// placeholderApp lets a repo with no known server see a guarded run at once.
func placeholderApp() string {
	run := `echo hello > "$HOME/hello" && echo ready && exec sleep 3600`
	if runtime.GOOS == "windows" {
		// Windows has neither sh nor sleep. ping waits a second between its tries.
		run = `cmd /d /c 'cd /d %USERPROFILE% && echo hello > hello && echo ready && ping -n 3600 127.0.0.1 > NUL'`
	}
	return "# A stand-in that writes to its home, which is a scratch one. Put your server here.\n" +
		"run: " + run + "\nready: {log: ready}\nsuite: " + echo("the app is up in $SCRATCH_ROOT")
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

// config is a scratch.yaml whose first app is always named app.
func config(dir string, isGo bool) string {
	found := slices.Concat(goApps(dir, isGo), nodeApps(dir), rustApps(dir))
	if i := slices.IndexFunc(found, func(c candidate) bool { return c.listens }); i >= 0 {
		found[0], found[i] = found[i], found[0]
		found[0].name = "app"
	} else {
		found = slices.Insert(found, 0, candidate{name: "app", keys: placeholderApp(), listens: true})
	}

	var b strings.Builder
	b.WriteString("# An app runs in a scratch root, with a home of its own, and listens on $PORT.\n" +
		"# `scratch doctor` checks this file.\napps:\n")
	for _, c := range found {
		indent := "  "
		if !c.listens {
			indent = "  # "
			b.WriteString("  # Make it listen on $PORT, then take the comment marks away.\n")
		}
		b.WriteString(indent + c.name + ":\n")
		for line := range strings.SplitSeq(c.keys, "\n") {
			b.WriteString(indent + "  " + line + "\n")
		}
		b.WriteString("\n")
	}
	b.WriteString(serviceHints(dir))
	b.WriteString(testSection(dir))
	return strings.TrimRight(b.String(), "\n") + "\n"
}

// goApps offers one main package: the first that reads PORT, else the first.
func goApps(dir string, isGo bool) []candidate {
	var found []candidate
	for _, folder := range append([]string{"."}, list(dir, "cmd", "")...) {
		var source string
		for _, f := range list(dir, folder, ".go") {
			if text := read(dir, f); !strings.HasSuffix(f, "_test.go") && !strings.Contains(text, "//go:build mage") {
				source += "\n" + text
			}
		}
		if !isGo || !strings.Contains(source, "\nfunc main()") || quote(folder) != folder {
			continue
		}
		c := candidate{name: "go-server", listens: strings.Contains(source, `"PORT"`),
			keys: "build: go build -o " + builtApp() + " " + strings.TrimSuffix("./"+folder, "/.") +
				"\nrun: " + builtApp() + "\n" + placeholderSuite()}
		if c.listens {
			return []candidate{c}
		}
		found = append(found, c)
	}
	return found[:min(len(found), 1)]
}

type manifest struct{ Scripts, Dependencies, DevDependencies map[string]string }

func packageJSON(dir string) (m manifest) {
	text := strings.TrimPrefix(read(dir, "package.json"), "\uFEFF")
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
	c := candidate{name: "web", keys: "run: npm run " + name + "\ntoolchains: [node]\n"}
	switch script[0] {
	case "vite": // It ignores PORT.
		c.listens = true
		c.keys = "run: npm run " + name + " -- --host 127.0.0.1 --port $PORT --strictPort\ntoolchains: [node]\n"
	case "next":
		c.listens, c.keys = true, c.keys+"env: {NEXT_TELEMETRY_DISABLED: 1}\nallow: {write: [.next, next-env.d.ts]}\n"
	default:
		c.listens = slices.ContainsFunc(script, func(word string) bool {
			return strings.Contains(word, "$PORT") || strings.Contains(read(dir, word), "env.PORT")
		})
	}
	if first(dir, "playwright.config.ts", "playwright.config.js", "playwright.config.mjs") != "" {
		c.keys += "suite:\n  run: npx playwright test\n  toolchains: [playwright]"
	} else {
		c.keys += placeholderSuite()
	}
	return []candidate{c}
}

func rustApps(dir string) []candidate {
	if !exists(dir, "Cargo.toml") {
		return nil
	}
	return []candidate{{name: "rust-server", listens: strings.Contains(read(dir, "src/main.rs"), `"PORT"`),
		keys: "build: cargo build\nrun: cargo run --offline\ntoolchains: [rust]\n" + placeholderSuite()}}
}
