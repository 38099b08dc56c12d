package harness

import (
	"errors"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
)

// DSN is what a client connects to, such as postgres://postgres@127.0.0.1:15100/postgres.
// It is empty unless the spec has one, as those of package services do.
func (a *App) DSN() string { return a.info.DSN }

// expandDSN returns the app's DSN. Other apps need it before this one has an environment, so only its root and its
// ports can be used.
func (s Spec) expandDSN(info appInfo) (string, error) {
	vars := environ.Vars{"SCRATCH_ROOT": info.Root}
	for key, port := range info.Ports {
		name := "PORT_" + environ.Name(key)
		if key == mainPort {
			name = "PORT"
		}
		vars[name] = strconv.Itoa(port)
	}
	dsn, err := expand.Word(s.DSN, vars.Lookup)
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		unknown.Advice = "use only the app's own ports and $SCRATCH_ROOT here"
	}
	return dsn, err
}
