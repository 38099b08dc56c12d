package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness"
)

func TestAQuietPassSaysWhatItLeftOutUnlessAProgramReadsIt(t *testing.T) {
	output := func(json bool) string {
		var out strings.Builder
		run := New(&out).Begin(Subject{})
		run.JSONOutput = json
		run.Quiet()
		run.Progress(harness.Event{Kind: harness.NotPassed, Names: []string{"API_KEY"}})
		run.Progress(harness.Event{Kind: harness.ModulesNotRun, Names: []string{"tools"}})
		run.Passed()
		return out.String()
	}
	assert.Contains(t, output(false), "API_KEY")
	assert.Contains(t, output(false), "modules not run: tools")
	assert.NotContains(t, output(false), "passed in")
	assert.Empty(t, output(true))
}
