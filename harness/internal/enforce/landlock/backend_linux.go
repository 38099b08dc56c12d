package landlock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/leftfiles"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// lowerABI lets the toolkit's own tests stand in for an older kernel.
const lowerABI = "SCRATCHKIT_TEST_LANDLOCK_ABI"

// ABI is the kernel's Landlock version, or 0 if it has none.
func ABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	if limit, err := strconv.Atoi(os.Getenv(lowerABI)); err == nil {
		return max(0, min(int(abi), limit))
	}
	return int(abi)
}

// Backend enforces as much of a policy as Landlock alone can.
type Backend struct{}

// Level implements [backend.Backend].
func (Backend) Level() guard.Level { return guard.Landlock }

// Probe implements [backend.Backend].
func (Backend) Probe(status *guard.Status) error {
	if status.LandlockABI = ABI(); status.LandlockABI == 0 {
		return &backend.Unavailable{Reason: "this system has no Landlock"}
	}
	return nil
}

// Launch implements [backend.Backend].
func (Backend) Launch(c backend.Config, start func() error) (backend.Recorder, error) {
	if c.Status.LandlockABI == 0 {
		return nil, errors.New("level landlock needs a Landlock ABI; get the status from Choose")
	}
	// Inside another guarded run, that run's guard would report our search for readable files as violations.
	// It also blocks the reads itself.
	if err := restrictThread(c, scope{signals: true, everything: !backend.Nested()}); err != nil {
		return nil, err
	}
	return backend.Findings{}, start()
}

func restrictThread(c backend.Config, s scope) error {
	r, err := rulesFor(c, s)
	if err != nil {
		return err
	}
	defer unix.Close(r.fd)
	if err := errors.Join(r.err, backend.ForbidNewPrivileges()); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r.fd), 0, 0); errno != 0 {
		return fmt.Errorf("apply the Landlock rules: %w", errno)
	}
	return nil
}

// HasBackstop reports whether [Backstop] has any effect. ABI 1 is of no use, because it forbids every rename between
// directories.
func HasBackstop(status guard.Status) bool { return status.LandlockABI >= 2 }

// Backstop makes the kernel refuse this thread's writes outside the policy, in case another back end misses one. It
// never refuses what the policy permits, because that refusal would not be reported.
func Backstop(c backend.Config) error {
	if !HasBackstop(c.Status) {
		return nil
	}
	return restrictThread(c, scope{})
}

// backstopDirs lists the directories in which the policy lets a path be created, replaced or removed. Landlock can only
// permit that for a whole directory, with all that is below it.
func backstopDirs(p *decision.Policy) (dirs []string) {
	for _, path := range slices.Concat(p.Grant.Write, toolchainWrites(p)) {
		dirs = append(dirs, fspath.Nearest(fspath.FixedPart(filepath.Dir(path))))
	}
	for _, dir := range p.Grant.Create {
		dirs = append(dirs, fspath.Nearest(fspath.FixedPart(dir)))
	}
	if p.EnforcesStandard() {
		dirs = append(dirs, p.Wider.Checkouts...)
		if p.Suite == "" && p.Self != "" {
			dirs = append(dirs, filepath.Dir(p.Self)) // or Landlock would refuse a hard link to the test binary
		}
	}
	if !p.Test || p.EnforcesStandard() {
		dirs = append(dirs, p.Wider.Temporary...)
	}
	if !p.Test && fspath.Exists(leftfiles.Journal(p.CreatedRecords).Earlier()) {
		dirs = append(dirs, p.Wider.Checkouts...)
	}
	return dirs
}

// UnprotectedInHome lists the directories of the real home, outside the checkout, in which [Backstop] permits more than
// the policy does.
func UnprotectedInHome(status guard.Status, p *decision.Policy) []string {
	if !HasBackstop(status) {
		return nil
	}
	var open []string
	for _, dir := range slices.Concat(p.Own, backstopDirs(p)) {
		dir = anchor(dir)
		for _, home := range p.Homes {
			if fspath.Within(home, dir) {
				open = append(open, home)
			} else if fspath.Within(dir, home) && !fspath.WithinAny(dir, slices.Concat(p.Own, p.Wider.Checkouts)) &&
				!fspath.CoveredByAny(dir, p.Grant.Write) {
				open = append(open, dir)
			}
		}
	}
	slices.Sort(open)
	return slices.Compact(open)
}
