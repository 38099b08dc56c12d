package gotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/overlay"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// hook makes a target build its tests with a hooked standard library, if the level is hook.
func (d *Driver) hook(ctx context.Context, t *target) error {
	if status, _ := d.box.Level(); status.Level != guard.Hook { // the caller reports a level that cannot be had
		return nil
	}
	// go's cover tool ignores overlays, so a package that it measures would lose its hooks.
	covered := cmp.Or(d.args.coverPackages, coverPackagesIn(t.vars["GOFLAGS"]))
	for pattern := range strings.SplitSeq(covered, ",") {
		if overlay.Changes(t.goEnv.GOOS, pattern) {
			return keyerr.At(fmt.Errorf("-coverpkg=%s includes packages that guard level hook changes, and go cannot "+
				"measure those; use -coverpkg=./... for your own packages", pattern))
		}
	}
	cache, err := d.box.OpenCache(ctx, root.Toolchains, "go-overlay")
	if err != nil {
		return err
	}
	unlock, err := cache.LockForWriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	made, err := overlay.Make(cache.Path, overlay.Toolchain{
		GOROOT: t.goEnv.GOROOT, GOMODCACHE: t.goEnv.GOMODCACHE, GOOS: t.goEnv.GOOS, GOARCH: t.goEnv.GOARCH,
	})
	if err != nil {
		return keyerr.At(fmt.Errorf("guard level hook: %w; name a lower level to run with less", err))
	}
	t.overlay, t.vars["GOROOT"] = []string{"-overlay=" + made.File}, made.GOROOT
	if made.New && t.mustCompileLibrary(ctx) {
		d.box.Spec.Progress.Notice("the first build at guard level hook is slower: go compiles its standard library again")
	}
	return nil
}

// coverPackagesIn returns the value of -coverpkg in GOFLAGS.
func coverPackagesIn(goFlags string) (patterns string) {
	for word := range strings.FieldsSeq(goFlags) {
		word = strings.Trim(word, `"'`)
		if name, _ := flagName(word); name == "coverpkg" {
			_, patterns, _ = strings.Cut(word, "=")
		}
	}
	return patterns
}

// mustCompileLibrary reports whether go's build cache lacks the hooked packages. Another checkout may have built them.
func (t *target) mustCompileLibrary(ctx context.Context) bool {
	list := t.goCommand(t.vars, slices.Concat([]string{"list", "-f={{.Stale}}"}, t.overlay, []string{"os"})...)
	stale, _ := command.Output(ctx, t.box.Spec.Runner, list) // go test will show what is wrong
	return strings.TrimSpace(string(stale)) == "true"
}

// leaveJudgesAddress puts the address where the test binary, and each copy that tests make of it, will look.
func (w *wrapper) leaveJudgesAddress() error {
	if w.Cell.Status.Level != guard.Hook {
		return nil
	}
	address := []byte(hook.Address(&w.Cell.Policy))
	return errors.Join(
		os.WriteFile(filepath.Join(filepath.Dir(w.Cell.Policy.Self), overlay.AddressFile), address, 0o600),
		os.WriteFile(filepath.Join(w.Cell.Dir, overlay.AddressFile), address, 0o600),
	)
}
