package project

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/internal/joined"
)

const tidy = `apps:
  web:
    run: "'./mon café/serveur' --workers 4"
    env: {WORKERS: "4", DEBUG: "true", RATIO: "1.10", MODE: "0755"}
    fixtures: {"données privées": "test data/été"}
    ready: {tcp: true, timeout: 5s}
`

func utf16Text(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleWriteThemGiveTheSameSpec(t *testing.T) {
	want := appSpec(t, load(t, tidy), "web")
	require.Equal(t, []string{"./mon café/serveur", "--workers", "4"}, want.Run)
	require.Equal(t, map[string]string{"données privées": "test data/été"}, want.Fixtures)
	crlf := strings.ReplaceAll(tidy, "\n", "\r\n")
	for name, text := range map[string]string{
		"byte order mark":      "\uFEFF" + tidy,
		"UTF-16 little endian": utf16Text("\uFEFF"+crlf, binary.LittleEndian),
		"UTF-16 big endian":    utf16Text("\uFEFF"+tidy, binary.BigEndian),
		"CRLF":                 crlf,
		"comments":             "# top\n" + strings.ReplaceAll(tidy, "\n", " # why\n\n# more\n"),
		"document marks":       "---\n" + tidy + "...\n",
		"no last newline":      strings.TrimSpace(tidy),
		"version":              "version: 1\n" + tidy,
		"quoted numbers": "version: \"1\"\n" +
			strings.NewReplacer("tcp: true", `tcp: "true"`, "5s", `"5s"`).Replace(tidy),
		"bare env values": strings.NewReplacer(`"4"`, "4", `"true"`, "true", `"1.10"`, "1.10", `"0755"`,
			"0755").Replace(tidy),
		"a list of words": strings.Replace(tidy, `"'./mon café/serveur' --workers 4"`,
			"[./mon café/serveur, --workers, 4]", 1),
		"a folded command": strings.Replace(tidy, `"'./mon café/serveur' --workers 4"`,
			">\n      './mon café/serveur'\n      --workers 4", 1),
		"a command on two lines": strings.Replace(tidy, `"'./mon café/serveur' --workers 4"`,
			"|\n      './mon café/serveur' \\\n      --workers \\\n        4", 1),
		"empty keys": tidy + "    needs:\n    stop:\ntest:\n",
		"anchors and merges": `x-env: &env {WORKERS: 4, DEBUG: false, RATIO: 1.10}
x-app: &app {run: other, ready: {tcp: yes, timeout: 5000ms}, fixtures: {données privées: test data/été}}
apps:
  web:
    <<: *app
    run: ./mon\ café/serveur --workers 4
    env: {<<: *env, DEBUG: true, MODE: 0755}
`,
	} {
		for _, file := range []string{"scratch.yaml", "scratch.yml"} {
			t.Run(name+" in "+file, func(t *testing.T) {
				want.Repo = filepath.Join(t.TempDir(), "mes dépôts")
				require.NoError(t, os.Mkdir(want.Repo, 0o755))
				require.NoError(t, os.WriteFile(filepath.Join(want.Repo, file), []byte(text), 0o644))
				p, err := Load(want.Repo)
				require.NoError(t, err)
				assert.Equal(t, want, appSpec(t, p, "web"))
			})
		}
	}
}

func TestBothEndingsInOneFolderAreRefused(t *testing.T) {
	dir := folderWith(t, tidy)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "scratch.yml"), nil, 0o644))
	_, err := Load(dir)
	assert.ErrorContains(t, err, "keep only one")
	assert.Equal(t, 2, harness.ExitCode(err))
}

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	bomb := "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, text := range []string{bomb, tidy + strings.Repeat("# padding\n", 110_000)} {
		_, err := Load(folderWith(t, text))
		assert.ErrorContains(t, err, "the limit of")
		assert.Equal(t, 2, harness.ExitCode(err))
	}
}

func TestAppsThatShareTheirNeedsLoadWithoutVisitingEveryPath(t *testing.T) {
	text := "apps:\n  a0: {run: x}\n  b0: {run: x}\n"
	for i := 1; i < 40; i++ { // 2^39 paths lead to the bottom.
		text += fmt.Sprintf("  a%d: {run: x, needs: [a%d, b%[2]d]}\n  b%[1]d: {run: x, needs: [a%[2]d, b%[2]d]}\n", i,
			i-1)
	}
	assert.Len(t, appSpec(t, load(t, text), "a39").Needs, 2)
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{tidy, everyAppKey, "test: {programs: {a: {run: <any>, sha256: {}}}, suites: {b: }}",
		"apps: {a: {needs: a, platform: {}}}"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "scratch.yaml"), []byte(text), 0o644))
		p, err := Load(dir)
		if err == nil {
			require.NotNil(t, p)
			err = p.Check()
		}
		for _, fault := range joined.Split(err) {
			require.Equal(t, 2, harness.ExitCode(fault))
			require.True(t, strings.HasPrefix(fault.Error(), filepath.Join(dir, "scratch.yaml")), fault)
		}
	})
}
