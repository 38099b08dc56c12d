package sandbox

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

// RunnerVars are for every test runner, because any of them may start pytest or go test.
func (s *Sandbox) RunnerVars() environ.Vars {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'" }
	vars := environ.Vars{
		// With this rootdir, pytest names its tests as `lease` does.
		"PYTEST_ADDOPTS": quote("--rootdir=" + s.Spec.Repo),
		// This moves the default of cache_dir. Setting the option itself is an error if the cache plugin is off.
		"TOX_ENV_DIR": s.Tmp(),
		// go keeps the pass of a test that was blocked. GODEBUG is part of that result's key, and of no build's.
		"GODEBUG": "scratchrun=" + rand.Text(),
	}
	if setsPytestCache(s.Spec.Repo) {
		vars["PYTEST_ADDOPTS"] += " -o " + quote("cache_dir="+filepath.Join(s.Tmp(), ".pytest_cache"))
	}
	if !s.EnforcesStandard() {
		vars["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
	}
	return vars
}

// cacheSetting matches a section of pytest's, as far as a line that sets cache_dir.
var cacheSetting = lazy.Regexp(`(?m)^\[(tool[.:])?pytest[^\n]*\n(([^\[\n][^\n]*)?\n)*[ \t]*cache_dir\s*=`)

func setsPytestCache(repo string) bool {
	names := []string{
		"pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg",
	}
	return slices.ContainsFunc(names, func(name string) bool {
		text, _ := os.ReadFile(filepath.Join(repo, name)) // most are missing
		return cacheSetting().Match(text)
	})
}
