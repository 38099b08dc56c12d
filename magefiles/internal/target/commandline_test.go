package target

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// parsed reads a command line for a magefile whose default is test:safe, and whose own targets start with db:.
func parsed(text string) (*commandLine, []string) {
	return parseCommandLine(strings.Fields(text), func(args ...string) string {
		switch {
		case args[0] == "-l":
			return "Targets:\n  test:safe*  runs\n"
		case strings.HasPrefix(args[1], "db:"):
			return "a target of the user's"
		}
		return verbs.Signature
	})
}

func TestMageSeesAllButTheTailOfOurLastTarget(t *testing.T) {
	for line, want := range map[string]struct{ visible, tail string }{
		"test:safe":                              {"test:safe", ""},
		"scratch:run web -- npm test -- -x":      {"scratch:run web -- npm test -- -x", "-- npm test -- -x"},
		"-t 5m test:safe --policy strict -- -v":  {"-t 5m test:safe", "--policy strict -- -v"},
		"scratch:list scratch:doctor -- --check": {"scratch:list scratch:doctor", "-- --check"},
		"scratch:list scratch:logs -f":           {"scratch:list scratch:logs ", "-f"},
		"db:up x -force scratch:up web -d":       {"db:up x -force scratch:up web", "-d"},
		"db:up x -force scratch:list":            {"db:up x -force scratch:list", ""},
		"scratch:list db:sweep -- --all":         {"scratch:list db:sweep -- --all", "-- --all"},
		"-t":                                     {"-t", ""},
	} {
		l, visible := parsed(line)
		assert.Equal(t, want.visible, strings.Join(visible, " "), line)
		assert.Equal(t, want.tail, strings.Join(l.tail, " "), line)
	}
}

func TestTheTailGoesToTheLastTargetAndNoOther(t *testing.T) {
	// Each call is a target that mage runs, in order; a star marks the one that gets the tail.
	for line, calls := range map[string][]string{
		"test:safe":                               {"*safe"},
		"Test:Safe":                               {"*safe"},
		"-v -t 5m alias":                          {"*safe"},
		"":                                        {"*safe"},
		"scratch:backup test:safe":                {"backup", "*safe"},
		"test:safe lint":                          {"safe"},
		"test:safe db:safe":                       {"safe"},
		"test:safe test:safe":                     {"safe", "*safe"},
		"scratch:run a scratch:run b":             {"run a", "*run b"},
		"scratch:run a test:safe scratch:run a":   {"run a", "safe", "*run a"},
		"scratch:backup scratch:run backup":       {"backup", "*run backup"},
		"scratch:run backup scratch:backup":       {"run backup", "*backup"},
		"run backup":                              {"*run backup"},
		"run backup backup":                       {"run backup", "*backup"},
		"scratch:run safe test:suite safe":        {"run safe", "*suite safe"},
		"lint kittest:safe":                       {"*safe"},
		"test:safe scratch:run safe":              {"safe", "*run safe"},
		"scratch:sweep test:suite py scratch:run": {"sweep", "suite py", "run --"},
		"scratch:list scratch:doctor":             {"list", "*doctor"},
		"db:reset scratch:doctor":                 {"*doctor"},
		"scratch:up web scratch:restart web":      {"up web", "*restart web"},
		"scratch:exec":                            {"*exec --"},
		"scratch:list scratch:exec":               {"list", "*exec"},
	} {
		l, _ := parsed(line + " -- word")
		for _, call := range calls {
			call, want := strings.CutPrefix(call, "*")
			name, operand, _ := strings.Cut(call, " ")
			target, _ := find(name)
			assert.Equal(t, want, l.take(target, operand), "%q in %q", call, line)
		}
	}
}

func TestWordsThatNobodyTakesAreMentionedOnce(t *testing.T) {
	l, _ := parsed("check -- -run X")
	assert.True(t, l.shouldWarn())
	assert.False(t, l.shouldWarn())
	l, _ = parsed("check")
	assert.False(t, l.shouldWarn())
}
