package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// lowerABI lets the toolkit's own tests stand in for an older kernel.
const lowerABI = "SCRATCHKIT_TEST_LANDLOCK_ABI"

var kernelWorks atomic.Bool

// Choose settles the level of a run by trying it. Auto means the level in
// SCRATCH_GUARD; else Kernel on Linux when CI is set; else the best that works.
// A named level that cannot be had is an error.
func Choose(ctx context.Context, want guard.Level) (guard.Status, error) {
	want, by, err := wanted(want)
	if err != nil {
		return guard.Status{}, err
	}
	status := guard.Status{Level: want, LandlockABI: landlockABI()}
	if limit, err := strconv.Atoi(os.Getenv(lowerABI)); err == nil {
		status.LandlockABI = max(0, min(status.LandlockABI, limit))
	}
	switch {
	case want == guard.Landlock && status.LandlockABI == 0:
		return guard.Status{}, fmt.Errorf("%s asks for guard level landlock, but this system has no Landlock", by)
	case want == guard.Landlock, want == guard.Env:
		status.Why = by + " asks for it"
		return status, nil
	}

	if !kernelWorks.Load() {
		err = tryKernel(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return guard.Status{}, context.Cause(ctx)
	case err == nil:
		kernelWorks.Store(true)
		status.Level = guard.Kernel
		return status, nil
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM):
		// A busy moment is no reason to run with less.
		return guard.Status{}, fmt.Errorf("try the guard: %w", err)
	case want == guard.Kernel:
		return guard.Status{}, fmt.Errorf("%s asks for guard level kernel, which cannot be had: %w; name a lower level to run with less", by, err)
	}
	status.Level, status.Why = guard.Landlock, strings.ReplaceAll(err.Error(), "\n", ": ")
	if status.LandlockABI == 0 {
		if status.Level = guard.Env; runtime.GOOS == "linux" {
			status.Why += "; there is no Landlock"
		}
	}
	return status, nil
}

// wanted resolves Auto as far as the environment does, and says who asks.
func wanted(level guard.Level) (_ guard.Level, by string, err error) {
	if level, err = guard.ParseLevel(string(level)); err != nil || level != guard.Auto {
		return level, "the configuration", err
	}
	if level, err = guard.ParseLevel(os.Getenv("SCRATCH_GUARD")); err != nil {
		return level, "", fmt.Errorf("SCRATCH_GUARD: %w", err)
	}
	if level == guard.Auto && runtime.GOOS == "linux" && os.Getenv("CI") != "" {
		return guard.Kernel, "the variable CI", nil
	}
	return level, "SCRATCH_GUARD", nil
}
