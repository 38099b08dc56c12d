package environ

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

func TestOnlyWhatIsPassedComesFromTheCaller(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", "/real")
	t.Setenv("TOKEN", "/real")
	t.Setenv("WANTED", "$TOKEN")
	dir := t.TempDir()
	v, err := Scratch(filepath.Join(dir, "home"), filepath.Join(dir, "tmp"), nil)
	require.NoError(t, err)
	require.NoError(t, v.Finish(toolchain.Kit{}, []string{"WANTED", "UNSET_HERE"}, nil))
	assert.NotContains(t, strings.Join(v.List(), "\n"), "=/real")
	assert.NotContains(t, v, "UNSET_HERE")
	assert.Equal(t, "$TOKEN", v["WANTED"])
	assert.DirExists(t, v["HOME"])
}

func TestEntriesOfEnvUseOneAnother(t *testing.T) {
	v := Vars{"PATH": "bin", "PORT": "1"}
	require.NoError(t, v.Finish(toolchain.Kit{}, nil, map[string]string{"A": "$B!", "B": "$PORT$$", "PATH": "$PATH+"}))
	assert.Equal(t, Vars{"PATH": "bin+", "PORT": "1", "A": "1$!", "B": "1$"}, v)
	cycle := map[string]string{"X": "$Y", "Y": "$X"}
	assert.ErrorContains(t, v.Finish(toolchain.Kit{}, nil, cycle), "unknown variable $X")
}
