package app

import (
	"cmp"
	"context"
	"os"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
)

// RunDatabaseClient runs the client of the plan's Databases in the sandbox of an app that is ready, until it exits or
// ctx ends. Calls may overlap.
func (a *App) RunDatabaseClient(ctx context.Context, template string, input, output *os.File) error {
	early := a.Plan.EarlyLookup(a.Info())
	lookup := func(name string) (string, bool) {
		if name == "TEMPLATE" {
			return template, true
		}
		return early(name)
	}
	args, err := expand.Words(a.Plan.Databases.Client, lookup)
	if err != nil {
		return err
	}
	cmd := a.Box.Command(args)
	vars := environ.Parse(cmd.Env)
	for name, text := range a.Plan.Databases.Env {
		if vars[name], err = expand.Word(text, lookup); err != nil {
			return err
		}
	}
	// It runs as the caller, because its environment holds the password, and other programs share the account nobody.
	cmd.Env, cmd.User = vars.List(), nil
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, output
	result, err := command.Run(ctx, a.Plan.Runner, cmd)
	a.Box.Record(result)
	return cmp.Or(err, result.Err())
}
