package toolchain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
)

// Asking a version manager takes a process, which a run should not pay for a toolchain that it may never use.
// So each answer is saved with a hash of what can change it. It also expires, as no list of such things is complete.
const (
	answerLife    = 24 * time.Hour
	answerTimeout = 10 * time.Second
)

var (
	// versionVariables start the names of the variables that choose a version, besides managerPrefixes.
	versionVariables = []string{
		"PATH=", "HOME=", "XDG_CONFIG", "XDG_DATA", "GO", "RUSTUP_", "PYENV_", "NODENV_", "JENV_",
	}
	// versionFiles choose a version in their folder and below, besides a toolchain's own project files.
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

// savedOutput is output, from the cache if possible.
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
