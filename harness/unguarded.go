package harness

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// callerCommand returns the command of a build: unguarded, on the caller's terminal, and with
// the caller's variables and add. key is the setting that words came from.
func callerCommand(spec Spec, box *sandbox.Sandbox, key string, words []string, add environ.Vars) (command.Cmd, error) {
	dir, err := spec.dirOutsideRoot(box.Spec.Repo)
	if err != nil {
		return command.Cmd{}, err
	}
	args, vars, err := expandAsCaller(words, dir, add)
	cmd := box.Unguarded(args)
	cmd.Dir, cmd.Env, cmd.Terminal = dir, vars.List(), true
	return cmd, keyerr.At(err, key)
}

// expandAsCaller expands words from the caller's variables and more, and returns those variables too.
func expandAsCaller(words []string, dir string, more environ.Vars) ([]string, environ.Vars, error) {
	vars := environ.Caller()
	maps.Copy(vars, more)
	vars["PWD"] = dir
	args, err := expand.Command(words, vars.Lookup)
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		names := strings.Join(slices.Sorted(maps.Keys(more)), ", ")
		unknown.Advice = "this command gets your own variables and " + names + ", but not the app's. Export it"
	}
	return args, vars, err
}
