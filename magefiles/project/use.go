package project

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// use holds an app's keys `use` and `args`.
type use struct {
	service *services.Service
	args    []string
}

func serviceName(to *use) shape {
	s := scalar("choice", "the name of a service", func(name string) error {
		service, ok := services.Lookup(name)
		if !ok {
			return fmt.Errorf("there is no service %q; %s", name, words.Hint(name, services.Names()))
		}
		to.service = &service
		return nil
	})
	s.choices = services.Names()
	return s
}

// sets reports whether the file gives the app a value for a key.
func (a *app) sets(key string) bool {
	n, _ := child(a.node, key)
	return n != nil && n.Kind != yamltree.Null
}

// applyService fills in what the app's service gives and the app does not set itself.
func (a *app) applyService(spec *harness.Spec) error {
	// With a placeholder, the check reports the app's other errors but not a missing command.
	placeholder := []string{"use"}
	refuse := func(key, why string) error {
		spec.Run = placeholder
		return &harness.ConfigError{App: a.name, Key: []string{key}, Err: errors.New(why)}
	}
	switch {
	case !a.sets("use") && a.sets("args"):
		return refuse("args", "these are for the service that use names; put the app's own arguments in run")
	case !a.sets("use"):
		return nil
	case a.sets("platform"):
		return refuse("use", "platform makes the command too; remove one of the two")
	case a.use.service == nil:
		spec.Run = placeholder // the name has been reported
		return nil
	}
	service := a.use.service.Spec(a.name)
	fill(a, "run", &spec.Run, service.Run)
	fill(a, "init", &spec.Init, service.Init)
	fill(a, "dir", &spec.Dir, service.Dir)
	fill(a, "dsn", &spec.DSN, service.DSN)
	fill(a, "user", &spec.User, service.User)
	fill(a, "snapshot", &spec.Snapshot, service.Snapshot)
	spec.Run, spec.Software = append(spec.Run, a.use.args...), service.Software
	spec.Login = service.Login
	if spec.Ready.IsZero() {
		spec.Ready = service.Ready
	}
	spec.ReadyTimeout = cmp.Or(spec.ReadyTimeout, service.ReadyTimeout)
	spec.StopSignal = cmp.Or(spec.StopSignal, service.StopSignal)
	spec.StopForReset = cmp.Or(spec.StopForReset, service.StopForReset)
	spec.StopGrace = cmp.Or(spec.StopGrace, service.StopGrace)

	// The service's commands need these, so the app's own are added to them.
	maps.Copy(service.Env, spec.Env)
	maps.Copy(service.Homes, spec.Homes)
	spec.Env, spec.Homes = service.Env, service.Homes
	for _, port := range service.Ports {
		if !slices.Contains(spec.Ports, port) {
			spec.Ports = append(spec.Ports, port)
		}
	}
	return nil
}

// fill sets a field unless the app sets its key, even to an empty value.
func fill[T any](a *app, key string, field *T, value T) {
	if !a.sets(key) {
		*field = value
	}
}
