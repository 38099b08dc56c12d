package harness

import (
	"context"
	"maps"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
)

// Env returns the variables that lead a client to the app: those that a suite gets on top of the caller's, and the
// app's own Env. It leaves out those that place the scratch home.
func (a *App) Env(ctx context.Context) (map[string]string, error) {
	r, err := call(ctx, a.Control(), "GET", "/app")
	return r.Env, err
}

func (a *instance) clientVariables() environ.Vars {
	vars := a.spec.suiteVariables(a.facts(append(a.app.Needs(), a.app)))
	maps.Copy(vars, a.app.describe().OwnEnv)
	return vars
}
