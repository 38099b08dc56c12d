package starter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/project"
)

func TestTheFileReachesEveryProjectsTests(t *testing.T) {
	const jest = `{"scripts": {"test": "jest"}}`
	for want, have := range map[string]files{
		"": {
			"go.mod": adopted, "testdata/x/go.mod": "", "wt/.git": "", "wt/go.mod": "", "magefiles/go.mod": "",
			"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`,
		},
		"all":               {"services/api/go.mod": ""},
		"node: npm test --": {"package.json": jest, "packages/a/package.json": jest},
		"all; node-my-ui: sh -euc cd 'my ui' && npm test --": {
			"go.mod": adopted, "tools/go.mod": "", "my ui/package.json": jest,
		},
		"python: .venv/bin/python -m pytest": {"pyproject.toml": "[tool.pytest]", ".venv/bin/python": ""},
		"rust: cargo test --offline":         {"Cargo.toml": "", "crates/a/Cargo.toml": ""},
	} {
		_, dir, written := apply(t, have)
		assert.NotRegexp(t, "policy|isolate", written["scratch.yaml"])
		p, err := project.Load(dir)
		require.NoError(t, err, want)
		test, err := p.Test()
		require.NoError(t, err, want)
		got := test.Modules
		for _, name := range p.Suites() {
			suite, err := p.Suite(name)
			require.NoError(t, err, want)
			got = append(got, name+": "+strings.Join(suite.Run, " "))
		}
		assert.Equal(t, want, strings.Join(got, "; "))
	}
}
