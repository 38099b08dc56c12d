package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// install is a toolchain's main program, with no link followed.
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
	if t == &golang && b.req.Go != nil {
		return install{program: b.req.Go.Program}, nil
	}
	var failed error
	for _, name := range t.programs {
		program, err := fspath.LookPath(name, os.Getenv("PATH"), b.req.Dir)
		if err != nil {
			continue
		}
		behind, err := b.resolveShim(ctx, program)
		if err == nil {
			return install{program: behind, shimmed: behind != program}, nil
		}
		if failed == nil {
			failed = fmt.Errorf("find the program behind %s: %w; make `%s` work in %s", program, err, name, b.req.Dir)
		}
	}
	return install{}, failed
}

// resolveShim follows shims to a real program. One manager may answer with another's shim.
func (b *builder) resolveShim(ctx context.Context, program string) (string, error) {
	for range managers {
		manager := managerOf(program)
		if manager == "" {
			return program, nil
		}
		// rustup writes its settings to the real home if it finds none.
		settings := filepath.Join(callerDir("RUSTUP_HOME", ".rustup"), "settings.toml")
		if b.unnamed && filepath.Base(manager) == "rustup" && !fspath.Exists(settings) {
			return "", errNotInstalled
		}
		env := []string{"RUSTUP_AUTO_INSTALL=0", "MISE_OFFLINE=1"}
		// pyenv and managers like it expect their shims to say where they are installed.
		root := strings.ToUpper(filepath.Base(manager)) + "_ROOT="
		if script, _ := readStart(program); strings.Contains(script, "\nexport "+root) {
			env = append(env, root+filepath.Dir(filepath.Dir(program)))
		}
		out, err := b.output(ctx, env, manager, "which", filepath.Base(program))
		if err != nil {
			return "", err
		}
		answer := strings.TrimSpace(string(out))
		if !filepath.IsAbs(answer) || !fspath.Exists(answer) {
			return "", fmt.Errorf("%s which %s printed %q, which is no program",
				manager, filepath.Base(program), answer)
		}
		program = answer
	}
	return "", fmt.Errorf("the shim %s leads only to shims", program)
}

// output returns what a program prints in the caller's environment, with env added.
func (b *builder) output(ctx context.Context, env []string, args ...string) ([]byte, error) {
	if b.unnamed {
		return b.savedOutput(ctx, env, args)
	}
	return b.run(ctx, env, args)
}

func (b *builder) run(ctx context.Context, env, args []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	env = append(env, "PWD="+b.req.Dir)
	inherited := slices.DeleteFunc(os.Environ(), func(old string) bool {
		name, _, _ := strings.Cut(old, "=")
		return slices.ContainsFunc(env, func(set string) bool { return strings.HasPrefix(set, name+"=") })
	})
	return command.Output(ctx, b.req.Runner, command.Cmd{Args: args, Dir: b.req.Dir, Env: append(inherited, env...)})
}

// putOnPath makes PATH lead to the toolchain's programs in bin.
func (b *builder) putOnPath(bin string) error {
	if !slices.Contains(filepath.SplitList(os.Getenv("PATH")), bin) {
		addNew(&b.Path, bin)
		return nil
	}
	// Moving a folder such as /usr/bin to the front would change what other names mean.
	links := filepath.Join(".local", "toolchains")
	for _, name := range b.current.programs {
		if program := filepath.Join(bin, name); fspath.Exists(program) {
			if err := b.link(b.req.Home, filepath.Join(links, name), program); err != nil {
				return err
			}
			addNew(&b.Path, filepath.Join(b.req.Home, links))
		}
	}
	return nil
}
