package environ

import (
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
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

func pretend(t *testing.T, goos string) {
	t.Helper()
	before := system
	system = goos
	t.Cleanup(func() { system = before })
}

func TestFoundationGetsTheScratchHome(t *testing.T) {
	pretend(t, "darwin")
	assert.Equal(t, "/root/home", Layout("/root/home", "/root/tmp", nil)["CFFIXED_USER_HOME"])
}

func TestAWindowsHomeIsLikeANewAccounts(t *testing.T) {
	pretend(t, "windows")
	dir := t.TempDir()
	v, err := Scratch(filepath.Join(dir, "home"), filepath.Join(dir, "tmp"), &user.User{Username: `OFFICE\dev`})
	require.NoError(t, err)
	assert.DirExists(t, v["APPDATA"])
	assert.DirExists(t, v["LOCALAPPDATA"])
	assert.Equal(t, []string{"dev", "dev", "OFFICE"}, []string{v["USERNAME"], v["USER"], v["USERDOMAIN"]})
}

func TestWindowsIgnoresTheCaseOfNames(t *testing.T) {
	pretend(t, "windows")
	t.Setenv("ProgramFiles", `C:\Program Files`)
	t.Setenv("PATH", "bin")
	fromCaller, err := expand.Word("$ProgramFiles", Caller().Lookup)
	require.NoError(t, err)
	assert.Equal(t, `C:\Program Files`, fromCaller)

	v := Layout("home", "tmp", nil)
	env := map[string]string{"Tool": `$ProgramFiles\tool`, "Path": "$TOOL;$Path"}
	require.NoError(t, v.Finish(toolchain.Kit{}, nil, env))
	assert.Equal(t, `C:\Program Files\tool;bin`, v["PATH"])
	assert.NotContains(t, v, "Path")
}

func TestAnEntryThatWouldIgnoreTheCallersValuePointsToPass(t *testing.T) {
	const advice = "list FOO in pass"
	for _, c := range []struct {
		name, callers, entry string
		pass                 []string
		run                  Vars
		want                 string
	}{
		{name: "not passed", callers: "mine", entry: "${FOO:-x}", want: advice},
		{name: "inside a value", callers: "mine", entry: "a:${UNSET_HERE:-${FOO:-}}", want: advice},
		{name: "no default", entry: "$FOO", want: advice},
		{name: "passed", callers: "mine", entry: "${FOO:-x}", pass: []string{"FOO"}, want: "mine"},
		{name: "nothing to ignore", entry: "${FOO:-x}", want: "x"},
		{name: "set by the run", callers: "mine", entry: "${FOO:-x}", run: Vars{"FOO": "run"}, want: "run"},
		{name: "replaced", callers: "mine", entry: "x", want: "x"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("FOO", c.callers)
			v := Vars{}
			err := v.Finish(toolchain.Kit{Env: c.run}, c.pass, map[string]string{"FOO": c.entry})
			if c.want == advice {
				assert.ErrorContains(t, err, advice)
				assert.ErrorAs(t, err, new(*expand.UnknownError))
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, v["FOO"])
		})
	}
}
