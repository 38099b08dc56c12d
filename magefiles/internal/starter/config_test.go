package starter

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/project"
)

func TestClientLibrariesGiveCommentedServicesThatLoad(t *testing.T) {
	const requirements = "require (\n\tgithub.com/jackc/pgx/v5 v5.7.0\n\tgithub.com/lib/pq v1.10.0\n" +
		"\tgithub.com/nats-io/nats.go v1.0.0 // indirect\n\tgithub.com/redis/go-redis-extra v1.0.0\n)\n"
	for name, c := range map[string]struct {
		have files
		dsns map[string]string
	}{
		"none": {files{"go.mod": adopted, "package.json": `{"dependencies": {"pg-like": "1"}}`}, map[string]string{}},
		"go.mod": {
			files{"go.mod": adopted + requirements + "require github.com/go-sql-driver/mysql v1.9.0\n"},
			map[string]string{"postgres": "postgres://", "mariadb": "@tcp("},
		},
		"package.json": {
			files{"package.json": `{"dependencies": {"mysql2": "^3"}, "devDependencies": {"@aws-sdk/client-s3": "3"}}`},
			map[string]string{"mariadb": "mysql://", "s3": "http://"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, dir, written := apply(t, c.have)
			p, err := project.Load(dir)
			require.NoError(t, err)
			assert.Equal(t, []string{"app"}, p.Apps())

			uncommented := regexp.MustCompile(`# (\w+: \{use: )`).ReplaceAllString(written["scratch.yaml"], "$1")
			write(t, dir, files{"scratch.yaml": uncommented})
			p, err = project.Load(dir)
			require.NoError(t, err)
			assert.Len(t, p.Apps(), 1+len(c.dsns))
			for app, start := range c.dsns {
				spec, err := p.App(app)
				require.NoError(t, err)
				assert.Contains(t, spec.DSN, start)
			}
		})
	}
}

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
