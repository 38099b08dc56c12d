package app

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var transitions = []transition{opening, building, preparing, booting, stopping, discarding, closing}

func in(state State) *machine {
	m := new(machine)
	m.state.Store(int32(state))
	return m
}

func succeed() error { return nil }

func TestAnAppLivesThroughARestartAndAReset(t *testing.T) {
	m := new(machine)
	var states []string
	for _, step := range []transition{
		opening, building, preparing, booting, stopping, booting, stopping,
		discarding, preparing, booting, stopping, closing,
	} {
		require.NoError(t, m.do(step, succeed))
		states = append(states, m.State().String())
	}
	assert.Equal(t, []string{
		"opened", "built", "prepared", "ready", "stopped", "ready", "stopped", "built", "prepared", "ready", "stopped",
		"closed",
	}, states)
}

func TestNoWorkIsDoneInTheWrongState(t *testing.T) {
	for _, c := range []struct {
		from State
		step transition
		says string
	}{
		{Built, booting, "cannot boot an app that is built"},
		{New, preparing, "cannot prepare an app that is new"},
		{Ready, discarding, "cannot discard an app that is ready"},
		{Ready, closing, "cannot close an app that is ready"},
		{Opened, discarding, "cannot discard an app that is opened"},
	} {
		m := in(c.from)
		assert.EqualError(t, m.do(c.step, func() error { panic("the work was done") }), c.says)
		assert.Equal(t, c.from, m.State())
	}
	for _, step := range transitions {
		assert.Error(t, in(Closed).do(step, succeed), step.verb)
	}
}

func TestAfterAnyFailureTheAppCanStillBeClosed(t *testing.T) {
	failure := errors.New("it failed")
	for _, step := range transitions {
		for _, from := range step.from {
			m := in(from)
			assert.Equal(t, failure, m.do(step, func() error { return failure }))
			assert.Equal(t, from, m.State())
			if slices.Contains(stopping.from, from) {
				require.NoError(t, m.do(stopping, succeed))
			}
			assert.NoError(t, m.do(closing, succeed), "after %s from %s", step.verb, from)
		}
	}
}
