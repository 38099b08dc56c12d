package toolchain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// Suggest returns the name of the toolchain that would fix v. It returns "" if there is none, or if that toolchain is
// in have.
func Suggest(v guard.Violation, have []string) string {
	for _, t := range known {
		if t.explains(v) && !slices.Contains(withIncluded(have), t.name) {
			return t.name
		}
	}
	return ""
}

func (t *toolchain) explains(v guard.Violation) bool {
	if t.alsoFixes != nil && t.alsoFixes(v) {
		return true
	}
	fragments := t.inputs
	if v.Op == guard.Write {
		fragments = t.outputs
	} else if v.Op != guard.Read && v.Op != guard.Stat && v.Op != guard.Exec {
		return false
	}
	path := filepath.ToSlash(v.Target) + "/"
	return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(path, fragment) }) ||
		v.Reason != guard.ReasonSource && slices.Contains(t.processes, v.Process)
}

// Missing names the toolchain that would replace the shim at the path program. It returns "" if program is not a shim,
// or if that toolchain is in have or does not exist.
func Missing(program string, have []string) string {
	name := Providing(program)
	if name != "" && !slices.Contains(withIncluded(have), name) && managerOf(program) != "" {
		return name
	}
	return ""
}

// Providing names the toolchain to which a program belongs, or returns "".
func Providing(program string) string {
	for _, t := range known {
		if slices.Contains(t.programs, filepath.Base(program)) {
			return t.name
		}
	}
	return ""
}

// A version manager looks for its installs in $HOME, so its shims fail under a scratch home whatever they may read.
// Advice to allow one file after another would only lead to that failure.

// ShimAdvice says why the program at a path cannot work and what to do, or returns "" if the program is not a shim.
func ShimAdvice(program string, have []string) string {
	manager, name := managerOf(program), filepath.Base(program)
	if manager == "" || name == filepath.Base(manager) {
		return ""
	}
	cause := name + " is a version manager's shim, which a scratch home breaks"
	if toolchain := Missing(program, have); toolchain != "" {
		return cause + "; add toolchains: [" + toolchain + "]"
	}
	return cause + "; " + pathAdvice(filepath.Base(manager), name)
}

func pathAdvice(manager, name string) string {
	return fmt.Sprintf("put the real program first on PATH:\n  export PATH=\"$(dirname \"$(%s which %s)\"):$PATH\"",
		manager, name)
}

// ExplainShim returns advice for a violation that a shim or its manager caused, and "" for any other.
// It also names the toolchain that fixes it, if there is one. programs are the paths of what the run starts itself.
func ExplainShim(v guard.Violation, programs, have []string) (advice, toolchain string) {
	if v.Reason != guard.ReasonHome || !slices.Contains([]guard.Op{guard.Read, guard.Stat, guard.Write}, v.Op) {
		return "", ""
	}
	manager := managerIn(v)
	var shims []string
	if filepath.Base(filepath.Dir(v.Target)) == "shims" && v.Op == guard.Read {
		shims = append(shims, v.Target)
	}
	for _, program := range programs {
		if manager != "" && filepath.Base(managerOf(program)) == manager {
			shims = append(shims, program)
		}
	}
	for _, shim := range shims {
		toolchain = Missing(shim, have)
		// A toolchain also replaces the shims of what was installed into it, such as pyenv's for gunicorn.
		if toolchain == "" && Suggest(v, have) != "" {
			return "", ""
		}
		if advice = ShimAdvice(shim, have); advice != "" {
			return advice, toolchain
		}
	}
	if manager == "" || Suggest(v, have) != "" {
		return "", ""
	}
	return "A scratch home breaks " + manager + " and its shims. For Go, Rust, Node, Python or Java, set toolchains; " +
		"otherwise " + pathAdvice(manager, "PROGRAM"), ""
}

// managerIn names the version manager that made the access, or whose own code was accessed, or returns "".
func managerIn(v guard.Violation) string {
	path := filepath.ToSlash(v.Target)
	for _, name := range managers {
		isCode := strings.HasSuffix(path, "/bin/"+name) ||
			strings.Contains(path, "/."+name+"/lib/") || strings.Contains(path, "/."+name+"/libexec/")
		if v.Process == name || v.Op == guard.Read && isCode {
			return name
		}
	}
	return ""
}
