package supervisor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArgumentsOfABatchFileHoldNoSyntax(t *testing.T) {
	for word, want := range map[string]string{
		"--grep": "--grep", `C:\dir\`: `C:\dir\`, "": `""`, "a|b": `"a|b"`, "a&b": `"a&b"`, "a=b": `"a=b"`,
		`say "a&b"`: `"say ""a&b"""`, `a b\`: `"a b\\"`, `a\"`: `"a\\"""`, "%PATH%": `"%%cd:~,%PATH%%cd:~,%"`,
	} {
		line, err := batchCommandLine(`C:\Program Files\npx.cmd`, []string{word})
		require.NoError(t, err)
		assert.Equal(t, `cmd.exe /e:on /v:off /d /s /c ""C:\Program Files\npx.cmd" `+want+`"`, line)
	}
	_, err := batchCommandLine("npx.cmd", []string{"a\nb"})
	assert.ErrorContains(t, err, "line break")
	assert.True(t, isBatchFile("NPX.CMD") && isBatchFile("a.bat") && !isBatchFile("cmd.exe"))
}
