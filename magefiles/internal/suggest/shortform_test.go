package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

func TestASuiteWrittenAsItsCommandKeepsItWhenItGetsSettings(t *testing.T) {
	for command, run := range map[string]string{
		"sh suite.sh":                    "sh suite.sh",
		"[sh, suite.sh]":                 "[sh, suite.sh]",
		"\n      - sh\n      - suite.sh": "[sh, suite.sh]",
		"|\n      make\n      ./check":   `"make\n./check\n"`,
	} {
		content := []byte("apps:\n  web:\n    suite: " + command + "\n")
		file, err := yamltree.Parse("scratch.yaml", content)
		require.NoError(t, err)
		p := &Patch{File: file}
		p.Add([]string{"apps", "web", "suite"}, guard.Fix{Toolchain: "node"})
		assert.Equal(t, "apps: {web: {suite: {toolchains: [node]}}}", p.Line())

		results := []string{p.Block()}
		written, err := p.edit("scratch.yaml", content)
		if command == run && command[0] != '[' {
			require.NoError(t, err)
			results = append(results, string(written))
		} else {
			assert.ErrorContains(t, err, "on one line can be replaced", command)
		}
		for _, text := range results {
			var want, got any
			wanted := "apps: {web: {suite: {run: " + run + ", toolchains: [node]}}}"
			require.NoError(t, yaml.Unmarshal([]byte(wanted), &want))
			require.NoError(t, yaml.Unmarshal([]byte(text), &got), text)
			assert.Equal(t, want, got, text)
		}
	}
}
