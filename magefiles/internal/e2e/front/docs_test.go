//go:build integration && linux

package front

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/project"
	"github.com/scratchkit/scratchkit/ports"
	"github.com/scratchkit/scratchkit/ports/yamltree"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// snippets maps a name such as docs/config.md-1 to each block of a language in the manual.
func snippets(t *testing.T, language string) map[string]string {
	pages, err := filepath.Glob(world.Repo("docs", "*.md"))
	require.NoError(t, err)
	all := map[string]string{}
	for _, page := range append(pages, world.Repo("README.md")) {
		whole, err := os.ReadFile(page)
		require.NoError(t, err)
		if !strings.Contains(string(whole), "\n```"+language+"\n") {
			continue
		}
		page = strings.TrimPrefix(page, world.Repo()+"/")
		for i, text := range world.Snippets(t, page, language) {
			all[fmt.Sprintf("%s-%d", page, i+1)] = text
		}
	}
	require.NotEmpty(t, all)
	return all
}

// Each block is a whole file, whose top-level keys tell its kind.
func TestEveryYAMLSnippetLoads(t *testing.T) {
	t.Parallel()
	for name, text := range snippets(t, "yaml") {
		t.Run(name, func(t *testing.T) {
			tree, err := yamltree.Parse(name, []byte(text))
			require.NoError(t, err)
			has := func(keys ...string) bool {
				return slices.ContainsFunc(tree.Pairs,
					func(p yamltree.Pair) bool { return slices.Contains(keys, p.Key) })
			}
			dir := t.TempDir()
			switch {
			case has("jobs", "includes", "tasks"): // Package task gives these to Task and actionlint.
			case has("apps", "test", "guard", "prefix"):
				require.NoError(t, os.WriteFile(dir+"/scratch.yaml", []byte(text), 0o644))
				p, err := project.Load(dir)
				require.NoError(t, err)
				assert.NoError(t, p.Check())
			default:
				require.NoError(t, os.WriteFile(dir+"/dev-ports.yaml", []byte(text), 0o644))
				registry, err := ports.Load(dir + "/dev-ports.yaml")
				require.NoError(t, err)
				assert.NotEmpty(t, registry.Entries,
					"this is no whole scratch.yaml, dev-ports.yaml, Taskfile or workflow")
			}
		})
	}
}

// Each block is a whole file. An overlay puts it in this module without writing there.
func TestEveryGoSnippetCompiles(t *testing.T) {
	t.Parallel()
	dir, replace := t.TempDir(), map[string]string{}
	args := []string{"go", "list", "-export", "-test", "-tags", "mage,integration", "-overlay", dir + "/overlay.json"}
	for name, text := range snippets(t, "go") {
		name, file := filepath.Base(name), "snippet.go"
		if strings.Contains(text, `"testing"`) {
			file = "snippet_test.go"
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		replace[world.Repo("docs", "snippet-"+name, file)] = filepath.Join(dir, name)
		args = append(args, "./docs/snippet-"+name)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(dir+"/overlay.json", overlay, 0o644))
	assert.NoError(t, world.Host(world.Repo(), nil, args...))
}
