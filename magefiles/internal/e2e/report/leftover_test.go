//go:build integration && linux

package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const writesLog = `func TestLogs(t *testing.T) {
	if err := os.WriteFile("last.log", []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
}`

func TestAFailureNamesWhatIgnoreBlocked(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	module(w, writesLog)
	w.Write("scratch.yaml", "test: {policy: standard, ignore: {write: [last.log]}}\n")
	w.Scratch("test", "--quiet", "--", "-json").Expect(1, "under ignore", "write last.log")
	assert.Empty(t, w.Scratch("test", "--", "-json").Expect(1).Stderr)
	w.Scratch("test", "--quiet", "--", "-list=.").Expect(0, "no test ran").Lacks("policy:")
}
