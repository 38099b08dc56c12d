package toolchain

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// managers put a shim on PATH, and tell the program behind it with `NAME which PROGRAM`.
var managers = []string{"rustup", "pyenv", "nodenv", "goenv", "jenv", "asdf", "mise", "volta"}

// install is a toolchain's main program, with its links kept.
type install struct {
	program string
	// shimmed is set if PATH leads to a manager's shim, not to program.
	shimmed bool
}

// prefix is the folder that program was installed into.
func prefix(program string) string {
	dir := filepath.Dir(fspath.Resolve(program))
	if filepath.Base(dir) == "bin" {
		return filepath.Dir(dir)
	}
	return dir
}

// find looks along the caller's PATH. A shim is resolved here, outside the
// guard, because its manager reads and writes all over the real home.
func (b *builder) find(ctx context.Context, t *toolchain) (install, error) {
	var failed error
	for _, name := range t.programs {
		program, err := fspath.LookPath(name, os.Getenv("PATH"), b.req.Dir)
		if err != nil {
			continue
		}
		behind, err := b.behind(ctx, program)
		if err == nil {
			return install{program: behind, shimmed: behind != program}, nil
		}
		if failed == nil {
			failed = fmt.Errorf("find the program behind %s: %w; make `%s` work in %s", program, err, name, b.req.Dir)
		}
	}
	return install{}, failed
}

// behind follows shims to a real program. One manager may answer with another's shim.
func (b *builder) behind(ctx context.Context, program string) (string, error) {
	for range managers {
		manager := managerOf(program)
		if manager == "" {
			return program, nil
		}
		env := []string{"RUSTUP_AUTO_INSTALL=0", "MISE_OFFLINE=1"}
		// pyenv and its kin learn where they are installed from their shims.
		root := strings.ToUpper(filepath.Base(manager)) + "_ROOT="
		if script, _ := head(program); strings.Contains(script, "\nexport "+root) {
			env = append(env, root+filepath.Dir(filepath.Dir(program)))
		}
		out, err := b.ask(ctx, env, manager, "which", filepath.Base(program))
		if err != nil {
			return "", err
		}
		answer := strings.TrimSpace(string(out))
		if !filepath.IsAbs(answer) || !fspath.Exists(answer) {
			return "", fmt.Errorf("%s which %s printed %q, which is no program", manager, filepath.Base(program), answer)
		}
		program = answer
	}
	return "", fmt.Errorf("the shim %s leads only to shims", program)
}

// ask runs a program in the caller's environment.
func (b *builder) ask(ctx context.Context, env []string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	env = append(env, "PWD="+b.req.Dir)
	inherited := slices.DeleteFunc(os.Environ(), func(old string) bool {
		name, _, _ := strings.Cut(old, "=")
		return slices.ContainsFunc(env, func(set string) bool { return strings.HasPrefix(set, name+"=") })
	})
	return command.Output(ctx, b.req.Runner, command.Cmd{Args: args, Dir: b.req.Dir, Env: append(inherited, env...)})
}

// managerOf returns the manager that program is a shim of, or "".
func managerOf(program string) string {
	dir, target := filepath.Dir(program), fspath.Resolve(program)
	var script string
	if filepath.Base(dir) == "shims" {
		if text, _ := head(program); strings.HasPrefix(text, "#!") {
			script = text
		}
	}
	for _, name := range managers {
		// Either the shim is the manager under another name, or a script that calls it.
		for _, folder := range []string{filepath.Dir(target), dir} {
			manager, err := fspath.LookPath(filepath.Join(folder, name), "", "")
			if err == nil && (sameFile(manager, program) || filepath.Base(target) == name+"-shim") {
				return manager
			}
		}
		if manager := calledBy(script, name, filepath.Dir(dir)); manager != "" {
			return manager
		}
	}
	return ""
}

// calledBy finds the manager in a shim's line `exec "/path/to/NAME" exec ...`.
func calledBy(script, name, top string) string {
	for line := range strings.Lines(script) {
		rest, isExec := strings.CutPrefix(strings.TrimSpace(line), "exec ")
		word, _, found := strings.Cut(rest, " exec ")
		if word = strings.Trim(word, `"'`); !isExec || !found || filepath.Base(word) != name {
			continue
		}
		path := os.Getenv("PATH") + string(filepath.ListSeparator) + filepath.Join(top, "bin")
		for _, spelling := range []string{word, name} {
			if manager, err := fspath.LookPath(spelling, path, top); err == nil {
				return manager
			}
		}
	}
	return ""
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// head returns the start of a regular file.
func head(path string) (string, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 64<<10))
	return string(text), err == nil
}

// prefer makes PATH lead to the toolchain's programs in bin.
func (b *builder) prefer(bin string) error {
	if !slices.Contains(filepath.SplitList(os.Getenv("PATH")), bin) {
		include(&b.Path, bin)
		return nil
	}
	// Moving a folder such as /usr/bin to the front would change what other names mean.
	links := filepath.Join(".local", "toolchains")
	for _, name := range b.current.programs {
		if program := filepath.Join(bin, name); fspath.Exists(program) {
			if err := b.link(b.req.Home, filepath.Join(links, name), program); err != nil {
				return err
			}
			include(&b.Path, filepath.Join(b.req.Home, links))
		}
	}
	return nil
}
