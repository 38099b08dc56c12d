package overlay

import (
	"errors"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func installed(goos, goarch string) Toolchain {
	return Toolchain{GOROOT: build.Default.GOROOT, GOOS: goos, GOARCH: goarch}
}

func TestEverySystemIsHookedWithoutMovingALine(t *testing.T) {
	for goos, system := range systems {
		for _, goarch := range []string{"amd64", "arm64"} {
			toolchain := installed(goos, goarch)
			files, err := toolchain.hookedFiles()
			require.NoError(t, err, "%s/%s", goos, goarch)
			for name, text := range files {
				_, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
				require.NoError(t, err)
				if system.added[name] != "" {
					continue
				}
				original, err := os.ReadFile(filepath.Join(toolchain.GOROOT, "src", name))
				require.NoError(t, err)
				lines := strings.Split(string(text), "\n")
				for i, line := range strings.Split(string(original), "\n") {
					start, _, _ := strings.Cut(line, "{")
					require.True(t, strings.HasPrefix(lines[i], start), "%s:%d", name, i+1)
				}
			}
		}
	}
}

// copyOfToolchain has only the files that hold hooks for Linux.
func copyOfToolchain(t *testing.T) Toolchain {
	from, to := installed("linux", "amd64"), Toolchain{GOROOT: t.TempDir(), GOOS: "linux", GOARCH: "amd64"}
	files, err := from.hookedFiles()
	require.NoError(t, err)
	for name := range files {
		if text, err := os.ReadFile(filepath.Join(from.GOROOT, "src", name)); err == nil {
			path := filepath.Join(to.GOROOT, "src", name)
			require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600)))
		}
	}
	return to
}

func edit(t *testing.T, toolchain Toolchain, name, from, to string) {
	path := filepath.Join(toolchain.GOROOT, "src", name)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(text), from)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
}

func TestAnOverlayIsKeptUntilItOrTheToolchainChanges(t *testing.T) {
	toolchain, cache := copyOfToolchain(t), t.TempDir()
	var o Overlay
	isNew := func() bool {
		var err error
		o, err = Make(cache, toolchain)
		require.NoError(t, err)
		return o.New
	}
	assert.Equal(t, []bool{true, false}, []bool{isNew(), isNew()})
	require.NoError(t, os.Remove(filepath.Join(filepath.Dir(o.File), "syscall-exec_unix.go")))
	assert.Equal(t, []bool{true, false}, []bool{isNew(), isNew()})
	edit(t, toolchain, "syscall/exec_unix.go", "package syscall", "package syscall // patched")
	assert.Equal(t, []bool{true, false}, []bool{isNew(), isNew()})
}

func TestAFunctionThatIsMissingOrChangedIsNamed(t *testing.T) {
	toolchain, cache := copyOfToolchain(t), t.TempDir()
	edit(t, toolchain, "internal/syscall/unix/at.go", "func Linkat(", "func LinkAt(")
	_, err := Make(cache, toolchain)
	assert.ErrorContains(t, err, "lacks internal/syscall/unix.Linkat,")
	left, err := os.ReadDir(cache)
	require.NoError(t, err)
	assert.Empty(t, left)

	// Go 1.24 had no such function.
	require.NoError(t, os.WriteFile(filepath.Join(toolchain.GOROOT, "VERSION"), []byte("go1.24.3\n"), 0o600))
	_, err = Make(cache, toolchain)
	require.NoError(t, err)

	edit(t, toolchain, "syscall/syscall_unix.go", "func Bind(fd int, sa Sockaddr)", "func Bind(fd int)")
	_, err = Make(cache, toolchain)
	assert.ErrorContains(t, err, "syscall.Bind has other parameters")
}
