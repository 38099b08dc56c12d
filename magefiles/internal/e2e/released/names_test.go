//go:build integration && linux

package released

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// matches lists the first group of each match in a command's output.
func matches(pattern string, r world.Result) (names []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.Expect(0).Stdout, -1) {
		names = append(names, m[1])
	}
	return names
}

func TestTheReleasedVerbsFlagsAndVariablesExist(t *testing.T) {
	t.Parallel()
	const verb, flag, variable = `(?m)^  ([a-z]+) `, `(--[a-z][a-z-]*)`, `\b([A-Z]+_[A-Z]+)`
	old, w := checkout(t, latest)+"/scratch", world.New(t)
	was, is := w.Run(old, "help"), w.Scratch("help")
	require.Len(t, matches(verb, was), 19)
	require.Len(t, matches(variable, was), 20)
	assert.Subset(t, matches(verb, is), matches(verb, was))
	assert.Subset(t, matches(variable, is), matches(variable, was))

	for _, name := range matches(verb, was) {
		assert.Subset(t, matches(flag, w.Scratch(name, "--help")), matches(flag, w.Run(old, "help", name)), name)
	}

	// Help could name a flag that the parser has lost, so those that other programs depend on are also used.
	w.Write("scratch.yaml", "apps: {}\n")
	w.Scratch("sweep", "--all").Expect(0)
	w.Write("scratch.yaml", "apps: {web: {run: 'false'}}\n")
	w.Scratch("up", "web", "--json", "--until-stdin-closes").Expect(4)
}

func TestTheReleasedTargetsAndTasksExist(t *testing.T) {
	t.Parallel()
	const target = `(?m)^  ([a-z:]+) `
	release, w := checkout(t, latest), world.New(t)
	targets := matches(target, w.Run(release+"/mage", "-l"))
	require.Len(t, targets, 23)
	assert.Subset(t, matches(target, w.Run(world.MageBin(t), "-l")), targets)

	tasks := func(top string) []string {
		var file struct{ Tasks map[string]any }
		require.NoError(t, yaml.Unmarshal([]byte(w.Read(top+"/magefiles/Taskfile.yml")), &file))
		require.NotEmpty(t, file.Tasks)
		return slices.Collect(maps.Keys(file.Tasks))
	}
	assert.Subset(t, tasks(world.Repo()), tasks(release+"/src"))
}
