//go:build unix

package preload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPythonGetsTheLauncherOnlyIfItWouldSkipSitecustomize(t *testing.T) {
	for given, want := range map[string]string{
		"python -m pytest -I":                        "python -m pytest -I",
		"python -B -Werror::ImportWarning run.py -E": "python -B -Werror::ImportWarning run.py -E",
		"python -X Importtime -cSHOW":                "python -X Importtime -cSHOW",
		"python -I -m pytest -x":                     "python -I LAUNCHER -m pytest -x",
		"python -IBc code a":                         "python -IB LAUNCHER -c code a",
		"python -E -W ignore -mpytest":               "python -E -W ignore LAUNCHER -m pytest",
		"python -SX dev run.py":                      "python -SX dev LAUNCHER run.py",
		"python --check-hash-based-pycs never -I -":  "python --check-hash-based-pycs never -I LAUNCHER -",
		"python -I -- run.py":                        "python -I LAUNCHER run.py",
		"python -I":                                  "python -I LAUNCHER",
		"":                                           "",
	} {
		assert.Equal(t, want, strings.Join(withLauncher("LAUNCHER", strings.Fields(given)), " "))
	}
}

func TestOnlyPythonAndNodeGetVariablesThatTheyLack(t *testing.T) {
	script := filepath.Join(t.TempDir(), "tool")
	require.NoError(t, os.WriteFile(script, []byte("#!/usr/bin/env node\n// python\n"), 0o600))
	const python = "PYTHONPATH=/c/preload/python"
	const node = `NODE_OPTIONS=--require="/c/preload/node_modules/scratchkit/index.cjs"`
	const addedPython, addedNode = addedPrefix + "PYTHONPATH=1", addedPrefix + "NODE_OPTIONS=1"
	for _, c := range []struct {
		path, args string
		env, want  []string
	}{
		{"/no/git", "git python", []string{"A=1"}, []string{"A=1"}},
		{"/no/python3.12", "python", nil, []string{python, addedPython}},
		{"/no/python3", "python", []string{"PYTHONPATH=src"}, []string{python + ":src", addedPython}},
		{"/no/pytest", "pytest", []string{python + ":src"}, []string{python + ":src"}},
		{script, "tool", []string{"NODE_OPTIONS=--inspect"}, []string{node + " --inspect", addedNode}},
		{"/no/dash", "sh -c true;/bin/node", nil, []string{node, addedNode}},
		{"/no/dash", "sh -c env", nil, nil},
	} {
		_, env := Command("/c", c.path, strings.Fields(c.args), c.env)
		assert.Equal(t, c.want, env, c.args)
	}
}

func TestOnlyPythonNodeAndTheirScriptsAreFollowed(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"python3.12", "\x7fELF", true}, {"node", "\x7fELF", true}, {"sh", "\x7fELF", false},
		{"pytest", "#!/venv/bin/python\n", true}, {"jest", "#!/usr/bin/env -S node --no-warnings\n", true},
		{"python3", "#!/usr/bin/env bash\n", false}, {"tool", "#!/usr/bin/python3 -Es\n", false},
		{"bare", "#!/usr/bin/env\n", false},
	} {
		path := filepath.Join(dir, c.name)
		require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
		assert.Equal(t, c.want, Follows(path), c.name)
	}
}
