package harness

import (
	"errors"
	"maps"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/password"
)

// DSN is what a client connects to, such as postgres://postgres:PASSWORD@127.0.0.1:15100/postgres.
// It is empty unless the spec has one, as those of package services do.
func (a *App) DSN() string { return a.info.DSN }

// ownLookup finds the variables that are known before the app has an environment: its root, its ports and its password.
func (s Spec) ownLookup(info appInfo) expand.Lookup {
	vars := environ.Vars{"SCRATCH_ROOT": info.Root}
	for key, port := range info.Ports {
		name := "PORT_" + environ.Name(key)
		if key == mainPort {
			name = "PORT"
		}
		vars[name] = strconv.Itoa(port)
	}
	if s.Login != nil {
		maps.Copy(vars, password.Forms(info.Password))
	}
	return vars.Lookup
}

// expandDSN returns the app's DSN, with its password. Other apps need it before this one has an environment.
func (s Spec) expandDSN(info appInfo) (dsn string, err error) {
	if dsn = s.DSN; dsn != "" && s.hasPassword() && s.Login.User != "" {
		if dsn, err = password.AddToDSN(dsn, s.Login.User, s.Login.Query); err != nil {
			return "", err
		}
	}
	dsn, err = expand.Word(dsn, s.ownLookup(info))
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		unknown.Advice = "use only the app's own ports, $SCRATCH_ROOT and a service's $PASSWORD here"
	}
	return dsn, err
}
