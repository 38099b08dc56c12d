package overlay

import (
	"slices"
	"strings"
)

// A hook is a statement that goes at the top of a function of the standard library.
type hook struct {
	// function is NAME or TYPE.NAME.
	pkg, function string
	// In statement, $1 and up stand for the parameters, $0 for the receiver, and ${r1} and up for named results.
	statement string
	// since is the first minor version of Go that must have the function. It is hooked in any version that has it.
	since int
	// raw asks for a copy of the function without the hook.
	raw bool
}

// A system is what the overlay for one GOOS holds.
type system struct {
	hooks []hook
	// added maps the names of new files, below GOROOT/src, to their sources in the directory asker.
	added map[string]string
}

// The name of a new file in package os sorts last, so that its init function runs after that which sets os.Args.
var systems = map[string]system{
	"linux": {slices.Concat(commonHooks, unixHooks, linuxHooks), map[string]string{
		"syscall/scratchkit.go": "asker.go.txt", "syscall/scratchkit_unix.go": "unix.go.txt",
		"syscall/scratchkit_linux.go": "linux.go.txt", "os/zz_scratchkit.go": "os.go.txt",
		"testing/scratchkit.go": "testing.go.txt",
	}},
	"darwin": {slices.Concat(commonHooks, unixHooks, darwinHooks), map[string]string{
		"syscall/scratchkit.go": "asker.go.txt", "syscall/scratchkit_unix.go": "unix.go.txt",
		"syscall/scratchkit_darwin.go": "darwin.go.txt", "os/zz_scratchkit.go": "os.go.txt",
		"testing/scratchkit.go": "testing.go.txt",
	}},
	"windows": {slices.Concat(commonHooks, windowsHooks), map[string]string{
		"syscall/scratchkit.go": "asker.go.txt", "syscall/scratchkit_windows.go": "windows.go.txt",
		"os/zz_scratchkit.go": "os.go.txt", "testing/scratchkit.go": "testing.go.txt",
	}},
}

// packages lists those that have hooks.
func (s system) packages() (list []string) {
	for _, h := range s.hooks {
		list = append(list, h.pkg)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// asks returns a hook that calls the asker, and returns its refusal after the given other results.
// The names of the asker's functions start with Scratchkit, which question leaves out.
func asks(pkg, function, question string, results ...string) hook {
	question = "Scratchkit" + question
	if pkg != "syscall" {
		question = "syscall." + question
	}
	returned := strings.Join(append(results, "refusal"), ", ")
	return hook{pkg: pkg, function: function, statement: "if refusal := " + question + "; refusal != nil { return " +
		returned + " }"}
}

func (h hook) from(minor int) hook {
	h.since = minor
	return h
}

func (h hook) withRawCopy() hook {
	h.raw = true
	return h
}

// then adds a statement that runs if the call is permitted.
func (h hook) then(statement string) hook {
	h.statement += "; " + statement
	return h
}

var commonHooks = []hook{{pkg: "testing", function: "tRunner", statement: "defer scratchkitRunning($1.name)()"}}
