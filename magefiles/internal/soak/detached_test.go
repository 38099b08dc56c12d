//go:build soak && linux

package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// keeperFlag marks the process that holds a detached stack.
const keeperFlag = "--scratchkit-keeper"

// The ways in which a detached stack ends, which are taken in turn.
var endings = []string{"down", "KILL", "TERM", "idle", "socket"}

// detachUntil keeps one detached stack after another beside the runs and the sweeps, and ends each in another way.
// The runs have an app of the same name, which no verb may find.
func (s *soak) detachUntil(t *testing.T, over <-chan struct{}) {
	for n := 1; !t.Failed(); n++ {
		s.detachOnce(t, endings[n%len(endings)])
		select {
		case <-over:
			if n >= len(endings) {
				fmt.Printf("soak: %d detached stacks, ended in turn by %s\n", n, strings.Join(endings, ", "))
				return
			}
		default:
		}
	}
}

func (s *soak) detachOnce(t *testing.T, ending string) {
	w, idle := s.w.For(t), "1h"
	if ending == "idle" {
		idle = "50ms"
	}
	var app struct{ Root, Control string }
	up := w.Scratch("up", "tenant", "-d", "--json", "--idle", idle).Expect(0)
	require.NoError(t, json.Unmarshal([]byte(up.Stdout), &app))

	if ending != "idle" {
		r := &run{result: w.Scratch("run", "tenant", "--reuse", "--", "50ms", "reset").Expect(0, " done\n")}
		r.readSuite()
		assert.Equal(t, app.Root, r.root)
		for _, verb := range [][]string{{"restart"}, {"stop"}, {"start"}, {"stop"}, {"up", "tenant", "-d"}} {
			w.Scratch(verb...).Expect(0)
		}
		if ending == "KILL" {
			r.killedAt = r.to // so that a sweep may take its root
		}
		s.mu.Lock()
		s.detached = append(s.detached, r)
		s.mu.Unlock()
	}
	signal := map[string]syscall.Signal{"KILL": syscall.SIGKILL, "TERM": syscall.SIGTERM}[ending]
	if ending == "down" {
		w.Scratch("down", "tenant").Expect(0)
		assert.NoDirExists(t, app.Root)
	}
	if ending == "socket" {
		require.NoError(t, os.Remove(app.Control))
	}
	world.Eventually(t, func() error {
		for _, p := range w.Processes() {
			if strings.Contains(p.Args, keeperFlag) {
				w.Kill(p.PID, signal) // 0 does nothing
				return fmt.Errorf("the keeper is still running after %s: %+v", ending, p)
			}
		}
		return nil
	})
	w.Scratch("status", "tenant").Expect(2, "no live stack")
}
