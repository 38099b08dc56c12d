//go:build integration && linux

// Package appguard_test shows what the guard does to an app that misbehaves.
package appguard_test

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const unguarded = "guard: env"

func puppet(t *testing.T) string {
	t.Helper()
	return world.Program(t, "magefiles/internal/e2e/appguard/testdata/puppet")
}

// app is the entry of a puppet in scratch.yaml, with more keys, one to a line.
func app(name string, keys ...string) string {
	if !strings.Contains("\n"+strings.Join(keys, "\n"), "\nrun:") {
		keys = append(keys, "run: puppet serve")
	}
	return fmt.Sprintf("  %s:\n    %s\n", name, strings.Join(keys, "\n    "))
}

func configure(t *testing.T, w *world.World, apps ...string) {
	t.Helper()
	puppet(t)
	w.Write("scratch.yaml", "guard: kernel\napps:\n"+strings.Join(apps, ""))
}

// ask runs the app web with a suite that asks it to perform each action.
func ask(w *world.World, deeds ...string) world.Result {
	return w.Scratch(append([]string{"run", "web", "--", "puppet", "ask"}, deeds...)...)
}

// up boots the app web, and returns a function that asks it to perform one action.
func up(t *testing.T, w *world.World, c world.Cmd) (*world.Proc, func(verb, arg string) world.Result) {
	t.Helper()
	c.Args = append([]string{"scratch", "up", "web", "--json"}, c.Args...)
	p := w.Spawn(c)
	var booted struct{ BaseURL string }
	require.NoError(t, json.Unmarshal([]byte(p.WaitFor(`"baseURL"`)), &booted))
	return p, func(verb, arg string) world.Result {
		return w.Do(world.Cmd{
			Args: []string{"puppet", "ask", verb, arg}, Env: []string{"SCRATCH_URL=" + booted.BaseURL},
		})
	}
}

// dialled reports whether a connection has reached l since the last call.
func dialled(t *testing.T, l net.Listener) bool {
	t.Helper()
	// The dialler has ended, so its connection is in the queue or never will be.
	require.NoError(t, l.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(200*time.Millisecond)))
	conn, err := l.Accept()
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func count(output, text string, want int) error {
	if n := strings.Count(output, text); n != want {
		return fmt.Errorf("%q appears %d times, not %d, in\n%s", text, n, want, output)
	}
	return nil
}
