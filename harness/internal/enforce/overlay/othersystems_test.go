//go:build integration && soak

package overlay

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHookedTestsBuildForMacOSAndWindows(t *testing.T) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	dir := t.TempDir()
	const test = "package p\n\nimport (\n\"net\"\n\"testing\"\n)\n\nfunc Test(*testing.T) { net.Dial(\"\", \"\") }\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "p_test.go"), []byte(test), 0o600))
	for goos, goarch := range map[string]string{"darwin": "arm64", "windows": "amd64"} {
		made, err := Make(dir, Toolchain{GOROOT: strings.TrimSpace(string(goroot)), GOOS: goos, GOARCH: goarch})
		require.NoError(t, err)
		build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay="+made.File,
			"-gcflags=all=-l -dwarf=false", "-o", goos, "p_test.go")
		build.Dir, build.Env = dir, append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
		out, err := build.CombinedOutput()
		require.NoError(t, err, "%s", out)
		binary, err := os.ReadFile(filepath.Join(dir, goos))
		require.NoError(t, err)
		for _, function := range []string{"ScratchkitConnect", "ScratchkitOpen", "ScratchkitAddress"} {
			assert.True(t, strings.Contains(string(binary), "syscall."+function), "%s lacks %s", goos, function)
		}
	}
}
