package target

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func cut(text string) *commandLine {
	l := new(commandLine)
	l.cut(strings.Fields(text))
	return l
}

func TestOnlyTheFirstSeparatorCuts(t *testing.T) {
	l := new(commandLine)
	assert.Equal(t, 2, l.cut(strings.Fields("scratch:run web -- npm test -- -x")))
	assert.Equal(t, []string{"npm", "test", "--", "-x"}, l.take("run", []string{"web"}))
	assert.Equal(t, 1, new(commandLine).cut([]string{"test:safe"}))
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
		l := cut(line + " -- word")
		for _, call := range calls {
			call, want := strings.CutPrefix(call, "*")
			fields := strings.Fields(call)
			assert.Equal(t, want, len(l.take(fields[0], fields[1:])) > 0, "%q in %q", call, line)
		}
	}
}

func TestWordsThatNobodyTakesAreMentionedOnce(t *testing.T) {
	l := cut("check -- -run X")
	assert.True(t, l.stray())
	assert.False(t, l.stray())
	assert.False(t, cut("check").stray())
	assert.False(t, cut("scratch:list scratch:run web -- x").stray())
}
