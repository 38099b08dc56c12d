package project

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// This file answers what people write out of habit from compose, Task and GitHub Actions.

// A habit is a set of other tools' keys. It applies only in a map that has our key.
type habit struct{ theirs, ours, advice string }

var habits = []habit{
	{"environment variables vars", "env", "use env"},
	{"dotenv env-file envfile", "env_file", "use env_file"},
	{"depends_on depends-on deps dependencies links", "needs", "use needs, a list of apps"},
	{"services", "apps", "use apps; scratch init drafts them from a compose file"},
	{"services", "needs", "put each service under the top-level key apps, and list it in needs"},
	{"jobs tasks processes", "apps", "use apps, or test.suites for test runners"},
	{"image container uses", "use",
		"nothing runs in a container; write `use: postgres` and `version: 17` for a service, or run for your own app"},
	{"command cmd entrypoint script", "run", "use run"},
	{"cmds commands steps", "run", "use run; for several commands, write `run: |` and put each on a line below it"},
	{"working_dir working-directory workdir cwd", "dir", "use dir"},
	{"working_dir working-directory workdir cwd dir", "run", "start run with `cd DIR &&`"},
	{"healthcheck health_check readiness_probe", "ready", "use ready, with http, log or command"},
	{"test", "command", "use command, or http for a path"},
	{"interval retries start_period", "http", "the probe is repeated until timeout, so set only that"},
	{"volumes tmpfs", "fixtures", "data is in a new root for each run; use seed for SQL files, " +
		"fixtures for files to copy there, or homes for a directory to keep"},
	{"expose", "port", "use port"},
	{"stop_signal", "stop", "use stop.signal"},
	{"stop_grace_period", "stop", "use stop.grace"},
	{"stdin_open", "stdin", "write `stdin: open`"},
	{"timeout-minutes", "timeout", "use timeout, with a unit, such as 10m"},
	{"timeout-minutes", "lease", "give the test runner its own option for that, such as -timeout for go test"},
	{"timeout-minutes", "ready", "use ready.timeout or a suite's timeout, with a unit, such as 10m"},
	{"networks hostname container_name", "needs",
		"remove it; all apps are on loopback, and find each other by $<NAME>_PORT, _URL and _DSN"},
	{"restart", "needs", "remove it; an app that ends fails the run, unless it has `kind: job`"},
}

// habitHint says what to write in place of another tool's key, or returns "".
func habitHint(name string, known []string) string {
	for _, h := range habits {
		if slices.Contains(strings.Fields(h.theirs), strings.ToLower(name)) && slices.Contains(known, h.ours) {
			return h.advice
		}
	}
	return ""
}

// variables reads `env`: a map, or a list of NAME=value.
func variables(to *map[string]string) shape {
	asMap := textMap(to)
	return shape{form: "either", either: []shape{asMap, texts(nil)}, read: func(at place, n *yamltree.Node) {
		if n.Kind != yamltree.List {
			asMap.read(at, n)
			return
		}
		*to = make(map[string]string, len(n.Items))
		for _, item := range n.Items {
			name, value, hasValue := strings.Cut(item.Value, "=")
			_, isRepeated := (*to)[name]
			switch {
			case item.Kind != yamltree.Scalar:
				at.invalid(item, `want NAME=value; quote an item that holds ": ", or write a map without the dashes`)
			case !hasValue:
				at.invalid(item, "%q has no =value; to take a variable from the caller, list it in pass", name)
			case strings.ContainsAny(name, " \t"):
				at.invalid(item, "%q has a space in it; write NAME=value", name)
			case isRepeated:
				at.invalid(item, "%s is given twice; keep one", name)
			case at.untagged(item):
				(*to)[name] = value
			}
		}
	}}
}

// withoutMapping refuses compose's HOST:CONTAINER in `port` and `ports`.
func withoutMapping(s shape) shape {
	read := s.read
	s.read = func(at place, n *yamltree.Node) {
		for _, item := range append([]*yamltree.Node{n}, n.Items...) {
			if item.Kind == yamltree.Map || strings.ContainsAny(item.Value, ":/") {
				at.invalid(item, "ports are not mapped; write `port: %s` for the one number that the app and its "+
					"clients use, or remove the key and listen on $PORT", publishedPort(item.Value))
				return
			}
		}
		read(at, n)
	}
	return s
}

func publishedPort(mapping string) string {
	mapping, _, _ = strings.Cut(mapping, "/")
	parts := strings.Split(mapping, ":")
	if port := parts[max(0, len(parts)-2)]; port != "" {
		return port
	}
	return "8080"
}

// withoutContext refuses compose's `build`, which names the directory of a Dockerfile.
func withoutContext(s shape) shape {
	read := s.read
	s.read = func(at place, n *yamltree.Node) {
		if n.Kind == yamltree.Map || n.Value == "." || n.Value == "./" {
			at.invalid(n, "no image is built; give a command, such as `go build -o $SCRATCH_BUILD/app .`, "+
				"and use dir for its directory")
			return
		}
		read(at, n)
	}
	return s
}

// serviceHint says what to write in place of a name that is no service. It knows the names of images. It guesses no
// typo, because mssql is one letter from mysql.
func serviceHint(name string, known []string) string {
	switch image, isKnown := services.LookupImage(strings.ToLower(name)); {
	case !isKnown:
		return "known: " + strings.Join(known, ", ")
	case image.Version != "":
		return fmt.Sprintf("write `use: %s`, and give the number in version", image.Service.Name)
	default:
		return fmt.Sprintf("did you mean %q?", image.Service.Name)
	}
}
