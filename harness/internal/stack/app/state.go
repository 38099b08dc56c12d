package app

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// A State is how far an app has come.
//
//	New → Opened → Built → Prepared → Ready ⇄ Stopped → Closed
//	                 ↑                           │
//	                 └────────── a reset ────────┘
//
// A transition that fails leaves the state as it was.
type State int

// The states.
const (
	// New has acquired nothing.
	New State = iota
	// Opened has a root, ports and a log, so the other apps of its stack can be told its addresses.
	Opened
	// Built has its build's output and its variables. What its root holds is of no use.
	Built
	// Prepared has a root that is complete, and a policy.
	Prepared
	// Ready has booted and has not been stopped. If it has crashed since, [App.Err] says so.
	Ready
	// Stopped has no process, and keeps its data.
	Stopped
	// Closed has given up all that it acquired.
	Closed
)

func (s State) String() string {
	return [...]string{"new", "opened", "built", "prepared", "ready", "stopped", "closed"}[s]
}

// A transition takes an app from one of some states to another.
type transition struct {
	verb string
	from []State
	to   State
}

var (
	opening    = transition{"open", []State{New}, Opened}
	building   = transition{"build", []State{Opened}, Built}
	preparing  = transition{"prepare", []State{Built}, Prepared}
	booting    = transition{"boot", []State{Prepared, Stopped}, Ready}
	stopping   = transition{"stop", []State{Ready}, Stopped}
	discarding = transition{"discard", []State{Built, Prepared, Stopped}, Built}
	closing    = transition{"close", []State{New, Opened, Built, Prepared, Stopped}, Closed}
)

// A machine holds a state. The caller makes one transition at a time, while anyone may read the state.
type machine struct{ state atomic.Int32 }

// State returns the state.
func (m *machine) State() State { return State(m.state.Load()) }

// do runs the work of a transition, if the state permits it.
func (m *machine) do(t transition, work func() error) error {
	if from := m.State(); !slices.Contains(t.from, from) {
		return fmt.Errorf("cannot %s an app that is %s", t.verb, from)
	}
	if err := work(); err != nil {
		return err
	}
	m.state.Store(int32(t.to))
	return nil
}
