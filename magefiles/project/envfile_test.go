package project

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func loadWithEnvFiles(t *testing.T, text string, files map[string]string) *Project {
	dir := folderWith(t, text)
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	p, err := Load(dir)
	require.NoError(t, err)
	return p
}

func TestAnEnvFileLeavesItsVariablesForTheRunToExpand(t *testing.T) {
	t.Setenv("MINE", "the caller's")
	p := loadWithEnvFiles(t, "test: {env_file: [a, b], pass: [MINE, NOT_SET_HERE]}", map[string]string{
		"a": "\uFEFF# note\r\nexport A=1 # why\r\nB=first\r\nURL=db:${DB_PORT:-1}/$name\r\nMINE=x\r\nNOT_SET_HERE=y",
		"b": "B=second\nSINGLE='$2a$10'\nDOUBLE=\"\\$5 for $A\nmore\"\nEMPTY=\n",
	})
	spec, err := p.Test()
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"A": "1", "B": "second", "URL": "db:${DB_PORT:-1}/$name", "NOT_SET_HERE": "y",
		"SINGLE": "$$2a$$10", "DOUBLE": "$$5 for $A\nmore", "EMPTY": "",
	}, spec.EnvDefaults)
}

func TestAnEnvFileThatIsSavedAnotherWayGivesTheSameVariables(t *testing.T) {
	const tidy = "# note\nA=1\nB=\"é b\"\n"
	for name, text := range map[string]string{
		"CR":      strings.ReplaceAll(tidy, "\n", "\r"),
		"UTF-16":  utf16Text("\uFEFF"+strings.ReplaceAll(tidy, "\n", "\r\n"), binary.LittleEndian),
		"spacing": "\n  A = 1 \n\tB='é b'",
	} {
		spec, err := loadWithEnvFiles(t, "test: {env_file: a}", map[string]string{"a": text}).Test()
		require.NoError(t, err, name)
		assert.Equal(t, map[string]string{"A": "1", "B": "é b"}, spec.EnvDefaults, name)
	}
}

func TestABadEnvFileStopsOnlyItsAppAndShowsNoValue(t *testing.T) {
	const text = "apps:\n  good: {run: x}\n  web:\n    run: x\n    env: {A: b}\n    env_file:\n      - a\n      - b\n"
	for content, want := range map[string]string{
		"":                                 `:8: web: env_file.1: .*b: cannot be read`,
		"A='1\n2'\nno value\nKEY=secret\n": `:8: web: env_file.1: .*b:3: want NAME=value`,
		"A=1\nKEY=\"secret\n":              `:8: web: env_file.1: .*b:2: want NAME=value`,
		"secret":                           `:8: web: env_file.1: .*b:1: want NAME=value`,
		"A\x00=\x00":                       `:8: web: env_file.1: .*save it as UTF-8`,
		"B=${C":                            `:6: web: env.B: .*no closing brace`,
	} {
		files := map[string]string{"a": "", "b": content}
		if content == "" {
			delete(files, "b")
		}
		p := loadWithEnvFiles(t, text, files)
		appSpec(t, p, "good")
		_, err := p.App("web")
		require.Error(t, err, content)
		assert.Regexp(t, want, err.Error())
		assert.NotContains(t, err.Error(), "secret")
	}
}
