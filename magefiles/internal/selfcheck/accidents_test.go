package selfcheck

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
)

func TestAFaultIsLessThanTheLevelPromises(t *testing.T) {
	for _, c := range []struct {
		level                   guard.Level
		op                      guard.Op
		prevented, named, fault bool
	}{
		{guard.Kernel, guard.Write, true, true, false},
		{guard.Kernel, guard.Write, true, false, true},
		{guard.Kernel, guard.Signal, false, true, true},
		{guard.Kernel, "", true, false, false},
		{guard.Landlock, guard.Write, true, false, false},
		{guard.Landlock, guard.Read, false, false, true},
		{guard.Landlock, guard.Connect, false, false, false},
		{guard.Env, guard.Write, false, false, false},
		{guard.Env, "", false, false, true},
	} {
		outcome := accident{op: c.op}.judge(guard.Status{Level: c.level}.Can(), c.prevented, c.named)
		assert.Equal(t, c.fault, outcome.Fault, "%+v", c)
	}
}
