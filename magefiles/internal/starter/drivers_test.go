package starter

import (
	"regexp"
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
			map[string]string{"postgres": "postgres://", "mariadb": "root@tcp("},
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
