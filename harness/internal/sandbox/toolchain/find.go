package toolchain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
)

// An install is a toolchain's main program, as it was found. Symlinks in its path are not resolved.
type install struct {
	program string
	// shimmed is set if PATH leads to a manager's shim, not to program.
	shimmed bool
}

// prefix is the directory that program was installed into.
func prefix(program string) string {
	dir := filepath.Dir(fspath.Resolve(program))
	if filepath.Base(dir) == "bin" {
		return filepath.Dir(dir)
	}
	return dir
}

// find looks for a toolchain's program along the caller's PATH. A shim is resolved here, outside the guard, because its
// manager reads and writes all over the real home.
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
	// Moving a directory such as /usr/bin to the front would change what other names mean.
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

// Asking a version manager needs a process, and a run should not pay that for a toolchain that it may never use. So
// each answer is saved with a hash of the inputs that can change it. An answer also expires, because no list of those
// inputs is complete.
const (
	answerLife    = 24 * time.Hour
	answerTimeout = 10 * time.Second
)

var (
	// versionVariables start the names of the environment variables that choose a version, besides managerPrefixes.
	versionVariables = []string{
		"PATH=", "HOME=", "XDG_CONFIG", "XDG_DATA", "GO", "RUSTUP_", "PYENV_", "NODENV_", "JENV_",
	}
	// versionFiles choose a version in their directory and below, besides a toolchain's own project files.
	versionFiles = []string{".tool-versions", "mise.toml", ".mise.toml", "mise.local.toml", "go.mod", "go.work"}
	// managerFiles, in the home, change when the user picks or installs a version.
	managerFiles = []string{
		".pyenv/version", ".pyenv/versions", ".nodenv/version", ".nodenv/versions", ".goenv/version", ".goenv/versions",
		".jenv/version", ".tool-versions", ".asdf/shims", ".config/mise/config.toml", ".local/share/mise/shims",
		".volta/tools/user/platform.json", ".config/go/env",
	}
)

type answer struct {
	Inputs [sha256.Size]byte
	Saved  time.Time
	Output []byte
	Failed bool
}

// savedOutput is like output, but reuses a saved answer if that is still valid.
func (b *builder) savedOutput(ctx context.Context, env, args []string) ([]byte, error) {
	if b.surveying || b.req.Cache == "" {
		return nil, errors.New("no answer is saved")
	}
	file := filepath.Join(b.req.Cache, fmt.Sprintf("answer-%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", args))))
	inputs := b.answerInputs(args[0])
	var a answer
	if gobfile.Load(file, &a) != nil || a.Inputs != inputs || time.Since(a.Saved).Abs() > answerLife {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		out, err := b.run(ctx, env, args)
		a = answer{Inputs: inputs, Saved: time.Now(), Output: out, Failed: err != nil}
		if ctx.Err() == nil {
			// If this fails, the next run asks again.
			_ = os.Remove(file)
			_ = gobfile.Save(file, a)
		}
	}
	if a.Failed {
		return nil, fmt.Errorf("%s failed", args[0])
	}
	return a.Output, nil
}

// answerInputs hashes what a program's answer may depend on.
func (b *builder) answerInputs(program string) [sha256.Size]byte {
	inputs := []string{b.req.Dir}
	prefixes := slices.Concat(versionVariables, managerPrefixes)
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) }) {
			inputs = append(inputs, entry)
		}
	}
	stamp := func(dir string, names ...string) {
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
				inputs = append(inputs, fmt.Sprint(dir, name, info.Size(), info.ModTime().UnixNano()))
			}
		}
	}
	stamp("", program)
	stamp(fspath.Home(), managerFiles...)
	stamp(callerDir("RUSTUP_HOME", ".rustup"), "settings.toml", "toolchains")
	for dir, last := b.req.Dir, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		stamp(dir, slices.Concat(versionFiles, b.current.project)...)
	}
	return sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
}

// managers are the version managers that put shims on PATH. `NAME which PROGRAM` prints the program that a shim runs.
var managers = []string{"rustup", "pyenv", "nodenv", "goenv", "jenv", "asdf", "mise", "volta"}

// managerOf returns the manager that program is a shim of, or "".
func managerOf(program string) string {
	dir, target := filepath.Dir(program), fspath.Resolve(program)
	var script string
	if filepath.Base(dir) == "shims" {
		if text, _ := readStart(program); strings.HasPrefix(text, "#!") {
			script = text
		}
	}
	for _, name := range managers {
		// Either the shim is the manager under another name, or a script that calls it.
		for _, place := range []string{filepath.Dir(target), dir} {
			manager, err := fspath.LookPath(filepath.Join(place, name), "", "")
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

// readStart returns the start of a regular file.
func readStart(path string) (string, bool) {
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

// managerPrefixes start the names of the environment variables that configure a version manager for Go, or choose its
// version.
var managerPrefixes = []string{"ASDF_", "MISE_", "__MISE_", "RTX_", "GOENV_", "PROTO_", "AQUA_", "VFOX_", "HERMIT_"}

// ShimVariables names the environment variables that a shim for go needs from the caller to choose the same version as
// it does in the caller's shell. Those that the caller has not set must stay unset.
func ShimVariables() []string {
	names := []string{
		"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		// A token, such as MISE_GITHUB_TOKEN, serves only to download.
		if slices.ContainsFunc(managerPrefixes, hasPrefix) && !strings.HasSuffix(name, "_TOKEN") {
			names = append(names, name)
		}
	}
	return names
}
