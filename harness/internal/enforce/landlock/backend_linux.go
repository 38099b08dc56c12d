package landlock

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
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
