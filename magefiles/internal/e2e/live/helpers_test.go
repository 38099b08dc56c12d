//go:build integration && linux

// Package live tests the verbs that work on a live stack, and exec and shell.
package live

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const config = `apps:
  db:
    run: testapp
    init: [sh -c 'echo seed > $SCRATCH_ROOT/data']
  web:
    needs: [db]
    run: testapp
    env: {DATABASE: $DB_URL, GREETING: "it's $$5"}
    suite: testapp get /pid
  admin: {needs: [db], run: testapp}
  all: {needs: [web]}
`

// each runs a test as root and as an unprivileged user, with the apps of config.
func each(t *testing.T, test func(*testing.T, *world.World)) {
	t.Helper()
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.ScratchBin(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", config)
		test(t, w)
	})
}

type app struct {
	Name, BaseURL, Root, Control string
	Needs                        []app
}

func described(t *testing.T, line string) (a app) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(line), &a), line)
	return a
}

func detach(t *testing.T, w *world.World, name string, flags ...string) app {
	t.Helper()
	return described(t, w.Scratch(append([]string{"up", name, "-d", "--json"}, flags...)...).Expect(0).Stdout)
}

func (a app) get(t *testing.T, path string) string {
	t.Helper()
	return world.Get(t, a.BaseURL+path)
}

func with(w *world.World, variable string, args ...string) world.Result {
	return w.Do(world.Cmd{Args: args, Env: []string{variable}})
}

const ctrlC, ctrlZ = "\x03", "\x1a"

// onTerminal runs a command line as the leader of a session with a pseudo-terminal, and returns a function that types.
func onTerminal(t *testing.T, w *world.World, line string) (_ *world.Proc, press func(keys string)) {
	t.Helper()
	world.Need(t, "script")
	world.Need(t, "bash")
	world.ScratchBin(t)
	keys, keyboard, err := os.Pipe()
	require.NoError(t, err)
	defer keys.Close()
	t.Cleanup(func() { keyboard.Close() })
	session := w.Spawn(world.Cmd{
		Args: []string{"script", "-qefc", "exec " + line, "/dev/null"}, Stdin: keys,
		Env: []string{"SHELL=/bin/bash", "TERM=dumb", "HISTFILE=/dev/null"},
	})
	return session, func(keys string) {
		_, err := keyboard.WriteString(keys)
		require.NoError(t, err)
	}
}
