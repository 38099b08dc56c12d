//go:build integration && linux

// Package front tests the scratch command and the mage targets from outside.
package front

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// The apps idle, so that a test costs no build. A suite prints its arguments in brackets.
const config = `x-idle: &idle
  run: sh -c 'echo ready; exec sleep 3600'
  ready: {log: ready}
apps:
  backup: {<<: *idle, suite: "printf backup[%s] -"}
  web: {<<: *idle, suite: "printf web[%s] -", ports: [admin]}
  bare: {<<: *idle}
  failing: {<<: *idle, suite: "false"}
  waiting: {<<: *idle, suite: sh -c 'echo suite began; exec sleep 3600'}
  crashing: {run: sh -c 'echo last words; exit 7', suite: "true"}
  nosy:
    run: sh -c 'cat "$REAL/notes.txt"; echo ready; exec sleep 3600'
    ready: {log: ready}
    pass: [REAL]
    suite: "true"
  unfit: {<<: *idle, suite: "true", fixtures: {data: missing}}
test:
  suites:
    say: {run: "printf say[%s] -"}
`

func withApps(w *world.World) *world.World {
	w.Write("scratch.yaml", config)
	w.Env["REAL"] = w.Home
	return w
}

// withNosyTest makes the checkout a module whose test looks into the home at line 9.
func withNosyTest(w *world.World) *world.World {
	w.Files(map[string]string{
		"go.mod": "module example.com/app\n\ngo 1.26\n",
		"config/save_test.go": `package config

import (
	"os"
	"testing"
)

func TestSave(t *testing.T) {
	_ = os.WriteFile("` + w.Path("~/.config/app/config.json") + `", nil, 0o600)
}

func TestQuiet(t *testing.T) {}
`})
	return w
}

type description struct {
	Name, BaseURL, Root, Control, Log string
	Ports                             map[string]int
}

func described(t *testing.T, line string) (d description) {
	require.NoError(t, json.Unmarshal([]byte(line), &d), line)
	return d
}
