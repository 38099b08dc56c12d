package judge

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
)

func byTest(name string) func(*guard.Violation) { return func(v *guard.Violation) { v.Test = name } }

func TestEachOfManyTestsIsBlamedForTheSameAccess(t *testing.T) {
	var l ledger
	for i := range 2 * floodAfter {
		v, isNew := l.add(guard.Violation{Target: "/x"}, byTest(strconv.Itoa(i)))
		require.True(t, isNew)
		require.Equal(t, strconv.Itoa(i), v.Test)
	}
}

func TestAFloodIsCountedInFullButBlamedRarely(t *testing.T) {
	var l ledger
	tried, blamed := guard.Violation{Target: "/x"}, 0
	for range 3 * blameInFloodEvery {
		l.add(tried, func(*guard.Violation) { blamed++ })
		l.history[violation.AccessOf(tried)].at = time.Now().Add(time.Hour) // no pause, however slow this test is
	}
	assert.Equal(t, 3*blameInFloodEvery, l.violations.List()[0].Count)
	assert.Equal(t, 1+floodAfter+2, blamed)

	l.history[violation.AccessOf(tried)].at = time.Now().Add(-2 * floodGap)
	_, isNew := l.add(tried, byTest("after a pause"))
	assert.True(t, isNew)
}

func TestAFullLedgerOnlyCounts(t *testing.T) {
	var l ledger
	for i := range violation.Limit + 7 {
		l.add(guard.Violation{Target: strconv.Itoa(i)}, byTest("one"))
	}
	assert.Len(t, l.history, violation.Limit)
	assert.Equal(t, 7, l.violations.Omitted())
}

func TestUsedFilesKeepTheStrongestUseAndSayWhenSomeAreLeftOut(t *testing.T) {
	var u usedFiles
	for i := range maxUsedFiles {
		u.add(strconv.Itoa(i), i == 0)
	}
	u.add("0", false)
	u.add("1", true)
	opened, overflowed := u.list()
	assert.Equal(t, []bool{true, true, false, false}, []bool{opened["0"], opened["1"], opened["2"], overflowed})
	u.add("one more", true)
	_, overflowed = u.list()
	assert.True(t, overflowed)
}
