//go:build integration && linux

package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // a target with a colon is a URL
	mention     = regexp.MustCompile(`\bdocs/[\w/.-]+\.(?:md|json|yml)\b(?:#[\w-]+)?`)
)

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(world.Repo(file))
	require.NoError(t, err)
	return string(data)
}

// anchors lists the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, m := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		name := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

// checkTarget checks that a file of this repository exists, and has the heading that follows a #.
func checkTarget(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, hasAnchor := strings.Cut(target, "#")
	if _, err := os.Stat(world.Repo(file)); assert.NoError(t, err, "named in %s", from) && hasAnchor {
		assert.Contains(t, anchors(read(t, file)), anchor, "%s links to %s", from, target)
	}
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range world.Pages(t) {
		for _, m := range link.FindAllStringSubmatch(fencedBlock.ReplaceAllString(read(t, page), ""), -1) {
			target := path.Join(path.Dir(page), m[1])
			if strings.HasPrefix(m[1], "#") {
				target = page + m[1]
			}
			checkTarget(t, page, target)
		}
		if page != "README.md" {
			assert.Contains(t, read(t, "README.md"), "]("+page+")", "the README lists every page")
		}
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	t.Parallel()
	sources := []string{".go", ".js", ".ts", ".py", ".yaml", ".yml", ".json", ""}
	require.NoError(t, fs.WalkDir(os.DirFS(world.Repo()), ".", func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (file == ".git" || file == ".ci/tools" || d.Name() == "node_modules"):
			return fs.SkipDir
		case d.Type().IsRegular() && slices.Contains(sources, path.Ext(file)):
			for _, target := range mention.FindAllString(read(t, file), -1) {
				checkTarget(t, file, target)
			}
		}
		return nil
	}))
}
