package harness

import (
	"context"
	"errors"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/event"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// State says what will become of a root.
type State string

// The states of a root.
const (
	// Live roots belong to a run that is still going, and are never swept.
	Live State = "live"
	// Stale roots were left by a killed run. The next sweep removes them.
	Stale State = "stale"
	// Kept roots were left by [Keep] or SCRATCH_KEEP, and stay for 24 hours.
	Kept State = "kept"
)

// Root describes a scratch root.
type Root struct {
	Path, App, Checkout string
	State               State
	// Ports is as [App.Ports] gives it.
	Ports   map[string]int
	Created time.Time
	// PID is the process that made the root. Only a live root's is still that process.
	PID int
	// PartOf is set for an app that another needs. It is the last element of the Path of the app that was asked for.
	PartOf string
	// Detached is set for a live root of a stack that stays until it is told to go down. See [UpOptions].
	Detached bool
}

// Base is the default directory for the roots: SCRATCH_BASE, else a short one per
// user. It is made if it is missing.
func Base() (string, error) {
	base, err := root.Base("").Make()
	return base, baseError(err)
}

// DiagnoseBase is [Base], with an error also if no program can run from the base. Builds and Go tests need that.
func DiagnoseBase() (string, error) {
	base, err := Base()
	if err != nil {
		return "", err
	}
	return base, event.ConfigErrors("", root.Base("").CheckExec(base))
}

// BaseInMemory is the directory that holds the roots of tests and of their services, in place of the default base.
// It is made if it is missing. An error says why those roots stay in the base on this machine.
func BaseInMemory() (string, error) { return root.Base("").MakeInMemory() }

// List describes the roots in the base and in memory, oldest first. It changes nothing.
func List() ([]Root, error) { return ListIn("") }

// ListIn is [List] for the base that a [Spec] names. The empty string means the default one.
func ListIn(base string) ([]Root, error) {
	found, err := root.Base(base).List()
	var roots []Root
	for _, f := range found {
		r := Root{Path: f.Path, App: f.App, Checkout: f.Checkout, Ports: f.Ports, Created: f.Created, PID: f.PID}
		r.State, r.PartOf = Stale, f.PartOf
		if f.Live {
			r.State, r.Detached = Live, f.Stack.Detached
		} else if f.Kept {
			r.State = Kept
		}
		roots = append(roots, r)
	}
	return roots, baseError(err)
}

// SweepOptions says where to sweep, and how much.
type SweepOptions struct {
	// All also takes the kept roots, build outputs and shared homes of Repo, unless they are in use.
	All bool
	// Repo is as in [Spec]. Default: the working directory.
	Repo string
	// Base is as in [Spec]. Default: SCRATCH_BASE, else a short one for each user.
	Base string
}

// Swept is what a sweep did.
type Swept struct {
	// Removed lists directories, and InUse those that All would have taken.
	Removed, InUse []string
	// Ended counts the processes of stale roots that were killed.
	Ended int
}

// Sweep removes stale roots and ends their processes. It also removes kept roots
// after 24 hours and unused build outputs after 7 days. Every start sweeps.
func Sweep(ctx context.Context, o SweepOptions) (Swept, error) {
	var all string
	if o.All {
		var err error
		if all, err = fspath.WorkDir(o.Repo); err != nil {
			return Swept{}, &ConfigError{Err: err}
		}
	}
	swept, err := root.Base(o.Base).Sweep(ctx, all)
	return Swept(swept), baseError(err)
}

func baseError(err error) error {
	if errors.As(err, new(*keyerr.Error)) {
		return event.ConfigErrors("", err)
	}
	return err
}
