// Package choose picks the guard level of a run, and the back end that enforces it.
//
// Of this repository it may import guard, enforce/backend and the back ends. No back end may import it.
package choose

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
)

// Backend returns the back end of a level.
func Backend(level guard.Level) (backend.Backend, error) {
	i := rank(level)
	if i < 0 {
		return nil, errors.New("the command has a policy but no guard level; get one from Choose")
	}
	return backends[i], nil
}

// A Request says which guard levels are acceptable for a run.
type Request struct {
	// Level and Fallback are the user's settings.
	Level, Fallback guard.Level
	// Hooked is set if the program will ask the judge of level hook.
	Hooked bool
	// Trusted is set if none of the user's commands will run, so that a weak level needs no acceptance.
	Trusted bool
}

// Level finds the guard level of a run by trying each back end. It fails if the best level is below hook and the user
// has not accepted that level. Level hook starts without acceptance, but then refuses the programs that it cannot
// follow.
func Level(ctx context.Context, r Request) (guard.Status, error) {
	want, by, err := wanted(r.Level, r.Hooked)
	if err != nil {
		return guard.Status{}, err
	}
	if ctx.Err() != nil {
		return guard.Status{}, context.Cause(ctx)
	}
	candidates := slices.DeleteFunc(slices.Clone(backends), func(b backend.Backend) bool {
		return b.Level() == guard.Hook && !r.Hooked && want != guard.Hook
	})
	status, err := firstThatWorks(candidates, want, by)
	if err != nil || status.Level == guard.Kernel {
		return status, err
	}
	status.Accepted = want != guard.Auto || accepts(r.Fallback, status.Level) || insideGuardedRun()
	if status.Level == guard.Hook || r.Trusted {
		return status, nil
	}
	return status, status.CheckAccepted()
}

// accepts reports whether a level is at least as strong as a fallback. The empty fallback accepts none.
func accepts(fallback, level guard.Level) bool { return rank(level) <= rank(fallback) }

// rank returns the index of a level in backends, or -1.
func rank(level guard.Level) int {
	return slices.IndexFunc(backends, func(b backend.Backend) bool { return b.Level() == level })
}

// firstThatWorks probes the wanted back end or, for Auto, each in turn.
func firstThatWorks(candidates []backend.Backend, want guard.Level, by string) (guard.Status, error) {
	var reasons []string
	for i, b := range candidates {
		status := guard.Status{Level: b.Level()}
		if want != guard.Auto && want != status.Level {
			continue
		}
		err := b.Probe(&status)
		switch {
		case err == nil && want != guard.Auto && i > 0:
			status.Why = by + " asks for it"
			return status, nil
		case err == nil:
			status.Why = strings.Join(slices.Compact(reasons), "; ")
			return status, nil
		case !errors.As(err, new(*backend.Unavailable)):
			// A temporary failure, such as too many open files, is no reason to use a weaker level.
			return guard.Status{}, fmt.Errorf("try guard level %s: %w", status.Level, err)
		}
		reasons = append(reasons, err.Error())
	}
	return guard.Status{}, fmt.Errorf("%s asks for guard level %s, which cannot be had: %s; "+
		"name a lower level to run with less", by, want, strings.Join(reasons, "; "))
}

// wanted replaces Auto with the level in SCRATCH_GUARD, if there is one. It also says which setting asks for the level.
func wanted(level guard.Level, hooked bool) (_ guard.Level, by string, err error) {
	if level, err = guard.ParseLevel(string(level)); err != nil || level != guard.Auto {
		return level, "the configuration", err
	}
	if level, err = guard.ParseLevel(os.Getenv("SCRATCH_GUARD")); err != nil {
		return level, "", fmt.Errorf("SCRATCH_GUARD: %w", err)
	}
	if level == guard.Hook && !hooked {
		level = guard.Auto // the variable is also set for apps, which have no such level
	}
	return level, "SCRATCH_GUARD", nil
}

// ownerFile, in the runtime directory of a sandbox, holds the id of the process that runs the sandbox.
const ownerFile = ".scratchkit-owner"

// MarkSandbox lets the runs that start in a sandbox of this process know that they are inside a guarded run.
// runtimeDir is the sandbox's XDG_RUNTIME_DIR. At level kernel the guard itself tells them.
func MarkSandbox(runtimeDir string) error {
	return os.WriteFile(filepath.Join(runtimeDir, ownerFile), []byte(strconv.Itoa(os.Getpid())), 0o600)
}

// insideGuardedRun reports whether another run guards this process. The environment variable only says where to look:
// a shell that has copied it does not descend from the sandbox's owner.
func insideGuardedRun() bool {
	if underKernelGuard() {
		return true
	}
	// With os.Getenv, go's test cache would record a variable that has another value in every run.
	dir, _ := syscall.Getenv("XDG_RUNTIME_DIR")
	if !filepath.IsAbs(dir) {
		return false
	}
	text, _ := os.ReadFile(filepath.Join(dir, ownerFile))
	owner, err := strconv.Atoi(string(text))
	return err == nil && hook.IsAncestor(owner)
}
