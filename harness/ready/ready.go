// Package ready has the probes that tell when an app is ready.
//
// A probe never accepts an answer from a server that the run did not start. When a probe gives up, its error says what
// it last saw.
//
// It may import the internal packages keyerr and apphttp. It may not import harness.
package ready

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// Probe is a set of conditions that must all hold. The zero value means [TCP].
type Probe struct{ all []condition }

type condition interface {
	String() string
	// check returns an error if the condition can never hold.
	check() error
	// newAttempt returns the attempt that one wait repeats.
	newAttempt(w *waiter) attempt
}

// All holds when each of the probes does. They are tried in order.
func All(probes ...Probe) Probe {
	var p Probe
	for _, one := range probes {
		p.all = append(p.all, one.conditions()...)
	}
	return p
}

// IsZero reports whether the probe is the zero value.
func (p Probe) IsZero() bool { return len(p.all) == 0 }

func (p Probe) conditions() []condition {
	if p.IsZero() {
		return []condition{tcp{}}
	}
	return p.all
}

// String describes the probe, as in "http /healthz and log ready".
func (p Probe) String() string {
	var parts []string
	for _, c := range p.conditions() {
		parts = append(parts, c.String())
	}
	return strings.Join(parts, " and ")
}

// Check reports what is wrong with the probe itself, such as a bad regular expression.
func (p Probe) Check() error {
	var errs []error
	for _, c := range p.all {
		errs = append(errs, c.check())
	}
	return errors.Join(errs...)
}

// NeedsPort reports whether the probe connects to the app.
//
// It is not for users: package harness calls it to check an app that has no port.
func (p Probe) NeedsPort() bool {
	return slices.ContainsFunc(p.conditions(), func(c condition) bool {
		_, isHTTP := c.(httpGet)
		_, isTCP := c.(tcp)
		return isHTTP || isTCP
	})
}

// HeaderValues lists the values of the headers that the probe sends.
//
// It is not for users: package harness calls it to check their variables.
func (p Probe) HeaderValues() (values []string) {
	for _, c := range p.all {
		if h, ok := c.(httpGet); ok {
			values = append(values, slices.Sorted(maps.Values(h.headers))...)
		}
	}
	return values
}

// Commands lists the commands that the probe runs.
//
// It is not for users: package harness calls it to check and prepare those commands.
func (p Probe) Commands() [][]string {
	var commands [][]string
	for _, c := range p.all {
		if words, ok := c.(command); ok {
			commands = append(commands, slices.Clone(words))
		}
	}
	return commands
}
