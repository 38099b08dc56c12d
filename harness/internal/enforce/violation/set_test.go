package violation

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
)

func TestRepeatsAreCountedAndCallersKeptApart(t *testing.T) {
	var s Set
	first := guard.Violation{Op: guard.Write, Target: "/a", Test: "TestA", PID: 1}
	again, other := first, first
	again.PID, again.Count = 2, 3
	other.Test = "TestB"

	assert.True(t, s.Empty())
	assert.True(t, s.Add(first))
	assert.False(t, s.Add(again))
	assert.False(t, s.Has(other))
	assert.True(t, s.Add(other))

	list := s.List()
	require.Len(t, list, 2)
	assert.Equal(t, []int{4, 1}, []int{list[0].Count, list[1].Count})
}

func TestNoCallIsLostPastTheLimits(t *testing.T) {
	for name, size := range map[string]int{"many": 1, "large": 1 << 20} {
		var s, merged Set
		const calls = Limit + 50
		long := strings.Repeat("x", size)
		for i := range calls {
			s.Add(guard.Violation{Op: guard.Exec, Target: strconv.Itoa(i), Args: []string{long}})
		}
		merged.Merge(s.List(), s.Omitted())

		assert.True(t, s.Full(), name)
		assert.Positive(t, merged.Omitted(), name)
		assert.Equal(t, calls, len(merged.List())+merged.Omitted(), name)
	}
}
