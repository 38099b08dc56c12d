package safetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// Diagnose reports the guard level, variables, modules and leases that [Run] would not find on this machine.
// It runs no test, and assumes that [Spec.Check] has passed.
func Diagnose(ctx context.Context, spec Spec) (err error) {
	spec.Progress = nil
	settings, err := spec.sandboxSpec()
	if err != nil {
		return spec.configErrors(err)
	}
	if _, err := settings.Level(ctx); err != nil {
		return spec.configErrors(keyerr.At(err, "guard"))
	}
	expanded := fmt.Sprint(spec.Env, spec.Run, spec.Sources, spec.Allow, spec.Ignore, spec.Programs)
	if !strings.Contains(expanded, "$") && len(spec.Modules)+len(spec.Lease) == 0 {
		return nil
	}
	// The runner and the toolchains set variables too, so only a real sandbox knows them all.
	settings.Keep = root.KeepNever
	box := sandbox.New(ctx, settings)
	defer func() { err = errors.Join(err, spec.setupError("stop", box.Close(false))) }()
	if err := box.MakeRoot(ctx); err != nil {
		return spec.setupError("root", err)
	}
	var unknown []error
	keyerr.Each(spec.prepare(ctx, box, spec.newRunner(box)), func(_ []string, err error) {
		if errors.As(err, new(*expand.UnknownError)) || concernsKey(err, "modules", "lease") {
			unknown = append(unknown, err)
		}
	})
	return errors.Join(unknown...)
}

func concernsKey(err error, keys ...string) bool {
	config, ok := errors.AsType[*harness.ConfigError](err)
	return ok && len(config.Key) > 0 && slices.Contains(keys, config.Key[0])
}
