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
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// callerCommand returns the command of a build: unguarded, on the caller's terminal, and with
// the caller's variables and add.
func callerCommand(spec Spec, box *sandbox.Sandbox, stack directory, add environ.Vars) (command.Cmd, error) {
	dir, err := spec.dirOutsideRoot(box.Spec.Repo)
	if err != nil {
		return command.Cmd{}, err
	}
	args, vars, err := expandAsCaller(spec.Build, dir, stack, add)
	cmd := box.Unguarded(args)
	cmd.Dir, cmd.Env, cmd.Terminal = dir, vars.List(), true
	return cmd, keyerr.At(err, "build")
}

// expandAsCaller expands words from the caller's variables and more, and returns those variables too.
func expandAsCaller(words []string, dir string, stack directory, more environ.Vars) ([]string, environ.Vars, error) {
	vars := stack.callerVariables()
	maps.Copy(vars, more)
	vars["PWD"] = dir
	if vars["GOWORK"] == "" && dir != "" && toolchain.InForeignWorkspace(dir) {
		vars["GOWORK"] = "off"
	}
	args, err := expand.Command(words, vars.Lookup)
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		names := strings.Join(slices.Sorted(maps.Keys(more)), ", ")
		unknown.Advice = "this command gets your own variables and " + names + ". Export it, set it in env"
	}
	return args, vars, err
}
