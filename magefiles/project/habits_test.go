package project

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEnvMayBeAList(t *testing.T) {
	p := load(t, "apps:\n  web:\n    run: x\n    env:\n      - A=1\n      - URL=http://h/?a=b\n      - EMPTY=\n")
	assert.Equal(t, map[string]string{"A": "1", "URL": "http://h/?a=b", "EMPTY": ""}, appSpec(t, p, "web").Env)
}

func TestAHabitOfAnotherToolGetsOurKey(t *testing.T) {
	web := func(keys string) string { return "apps: {web: {run: x, " + keys + "}}" }
	for text, want := range map[string]string{
		"services: {}":                     "use apps; scratch init drafts",
		"tasks: {}":                        "use apps",
		"test: {services: {}}":             "list it in needs",
		"test: {environment: {}}":          "use env",
		"apps: {db: {image: postgres}}":    "`use: postgres`",
		"apps: {db: {use: 'postgres:17'}}": "write `use: postgres`, and give the number in version",
		"apps: {db: {use: mongo:7, version: 7, password: x}}": "write `use: mongodb`",
		"apps: {db: {use: valkey}}":                           `did you mean "redis"?`,
		"apps: {db: {use: mssql}}":                            `"mssql"; known: etcd, `,
		"apps: {db: {use: redis, ports: [6379]}}":             "write `port: 6379`",
		web("env_file: [{path: .env}]"):                       "want a string",
		"apps: {web: {command: x}}":                           "use run",
		"apps: {web: {cmds: [a, b]}}":                         "`run: |`",
		web("depends_on: [db]"):                               "use needs",
		web("working-directory: ui"):                          "use dir",
		web("suite: {run: x, dir: ui}"):                       "`cd DIR &&`",
		web("healthcheck: {}"):                                "use ready",
		web("ready: {test: x}"):                               "use command",
		web("build: ."):                                       "no image is built",
		web("build: {context: .}"):                            "no image is built",
		web(`ports: ["8080:80"]`):                             "write `port: 8080`",
		web(`port: "127.0.0.1:81:80/tcp"`):                    "write `port: 81`",
		web("ports: [{target: 80}]"):                          "ports are not mapped",
		web("env: [TOKEN]"):                                   "list it in pass",
		web("env: [A=1, A=2]"):                                "A is given twice",
		web("env: [A = 1]"):                                   "write NAME=value",
		web("env: [A: 1]"):                                    "without the dashes",
		web("privileged: true"):                               `unknown key "privileged"; known: build, `,
		"apps: {search: {use: opensearch}}":                   `no service "opensearch"; known: etcd, `,
		web("suite: {run: x, volumes: [a]}"):                  `unknown key "volumes"; known: run, `,
	} {
		faults := faultsOf(t, text)
		require.Len(t, faults, 1, text)
		assert.Contains(t, faults[0], want, text)
	}
}

func TestEveryHabitPointsToAKeyThatExists(t *testing.T) {
	var names []string
	walk(fileShape(new(Project)), func(s shape) {
		for _, k := range s.keys {
			names = append(names, k.name)
		}
	})
	for _, h := range habits {
		assert.True(t, slices.Contains(names, h.ours), strings.Fields(h.theirs)[0])
	}
}
