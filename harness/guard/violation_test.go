package guard_test

import (
	"strconv"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
)

func TestAViolationKeepsItsWordsApart(t *testing.T) {
	assert.Equal(t, "write /home/dev/é", guard.Violation{Op: guard.Write, Target: "/home/dev/é"}.What())
	assert.Equal(t, `exec /bin/sh -c "a b" ""`,
		guard.Violation{Op: guard.Exec, Target: "/bin/sh", Args: []string{"sh", "-c", "a b", ""}}.What())
}

func FuzzAViolationIsOnePrintableLine(f *testing.F) {
	for _, seed := range []string{"a\nb", "\x1b[2J", "\xff", "\u202e", "\u0085"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := guard.Violation{Op: guard.Exec, Target: text, Args: []string{"", text}}.What()
		require.True(t, utf8.ValidString(line))
		for _, r := range line {
			require.True(t, strconv.IsPrint(r), "%q in %q", r, line)
		}
	})
}
