package verbs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFlagWinsOverItsVariable(t *testing.T) {
	flag := Flag{Name: "--mode", Value: "M", Variable: "SCRATCH_TEST_MODE"}
	t.Setenv(flag.Variable, "slow")
	assert.Equal(t, "slow", Caller{}.Value(flag))
	assert.Equal(t, "fast", Caller{flags: map[string]string{"--mode": "fast"}}.Value(flag))
	for value, want := range map[string]bool{"1": true, "yes": true, "": false, "0": false, "False": false} {
		t.Setenv(flag.Variable, value)
		assert.Equal(t, want, Caller{}.On(flag), value)
	}
}
