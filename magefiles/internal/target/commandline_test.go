package target

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func parsed(text string) *commandLine { return parseCommandLine(strings.Fields(text)) }

func TestOnlyTheFirstSeparatorCounts(t *testing.T) {
	l := parsed("scratch:run web -- npm test -- -x")
	assert.Equal(t, 2, l.separator)
	assert.Equal(t, []string{"npm", "test", "--", "-x"}, l.words)
	assert.False(t, parsed("test:safe").take("safe", nil))
}

func TestWordsGoToTheLastTargetAndNoOther(t *testing.T) {
	// Each call is a target that mage runs, in order; a star marks the one that gets the words.
	for line, calls := range map[string][]string{
		"test:safe":                               {"*safe"},
		"Test:Safe":                               {"*safe"},
		"-v -t 5m alias":                          {"*safe"},
		"":                                        {"*safe"},
		"scratch:backup test:safe":                {"backup", "*safe"},
		"test:safe lint":                          {"safe"},
		"test:safe test:safe":                     {"safe", "*safe"},
		"scratch:run a scratch:run b":             {"run a", "*run b"},
		"scratch:run a test:safe scratch:run a":   {"run a", "safe", "*run a"},
		"scratch:backup scratch:run backup":       {"backup", "*run backup"},
		"scratch:run backup scratch:backup":       {"run backup", "*backup"},
		"scratch:run safe test:suite safe":        {"run safe", "*suite safe"},
		"lint kittest:safe":                       {"*safe"},
		"test:safe scratch:run safe":              {"safe", "*run safe"},
		"scratch:sweep test:suite py scratch:run": {"sweep", "suite py"},
	} {
		l := parsed(line + " -- word")
		l.hidden = len(l.targets) == 0 || l.lastTaker() > 0
		for _, call := range calls {
			call, want := strings.CutPrefix(call, "*")
			fields := strings.Fields(call)
			assert.Equal(t, want, l.take(fields[0], fields[1:]), "%q in %q", call, line)
		}
	}
}

func TestWordsForAUsersTargetOfTheSameNameAreNotTaken(t *testing.T) {
	assert.False(t, parsed("test:safe db:safe -- x").take("safe", nil))
}

func TestWordsThatNobodyTakesAreMentionedOnce(t *testing.T) {
	l := parsed("check -- -run X")
	assert.True(t, l.shouldWarn())
	assert.False(t, l.shouldWarn())
	assert.False(t, parsed("check").shouldWarn())
}
