package gotest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPackagesAreToldFromValues(t *testing.T) {
	for args, want := range map[string]string{
		"-run X -race ./a ./b -v": "./a ./b",
		"-run=X -count 1":         "",
		"-test.run X ./a":         "./a",
		"-update golden":          "",
		"./a -custom value":       "./a",
		"-args ./a -exec=x":       "",
	} {
		parsed, err := parseGoArgs(strings.Fields(args))
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(parsed.packages, " "), args)
	}
}

func TestFlagsThatBypassTheGuardAreRefused(t *testing.T) {
	for _, args := range []string{"-exec x", "./a --toolexec=x", "-custom -overlay o.json"} {
		_, err := parseGoArgs(strings.Fields(args))
		assert.ErrorContains(t, err, "plain go test", args)
	}
	kept, dropped := cleanGoFlags(`-mod=mod '-exec=a b' --toolexec=c  "-tags=x y" -overlay=o`)
	assert.Equal(t, `-mod=mod "-tags=x y"`, kept)
	assert.Equal(t, []string{"-exec", "-toolexec", "-overlay"}, dropped)
}

func FuzzCleanGoFlags(f *testing.F) {
	f.Add(`-v '-exec=a b' "`)
	f.Fuzz(func(t *testing.T, value string) {
		kept, _ := cleanGoFlags(value)
		_, dropped := cleanGoFlags(kept)
		assert.Empty(t, dropped)
	})
}

func TestLocalReplacementsSurviveANewerGoMod(t *testing.T) {
	found := replacementsIn([]byte("module m\nfuture thing\nreplace a => ../a\n" +
		"replace (\n\tb v1.0.0 => \"./b c\"\n\tc => d v1.0.0\n)\n"))
	require.Len(t, found, 3)
	assert.Equal(t, []string{"../a", "./b c", "d"}, []string{found[0].New.Path, found[1].New.Path, found[2].New.Path})
}
