//go:build integration

package gostack

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAProgramThatIsNotGoIsReplacedByOneThatIs(t *testing.T) {
	path, cache := filepath.Join(t.TempDir(), "cat"), Cache{}
	install := func(program string) {
		data, err := os.ReadFile(program)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, data, 0o700))
	}
	install(world.Need(t, "cat"))
	cat := exec.Command(path)
	input, err := cat.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cat.Start())
	assert.Nil(t, cache.Of(cat.Process.Pid))
	input.Close()
	require.NoError(t, cat.Wait())

	install(testBinary(t))
	c := startChild(t, path)
	c.assertBlocked(t, cache.Of(c.Thread))
}

func TestAncestryIsFoundWhenTheRuntimesFieldsMove(t *testing.T) {
	world.Slow(t)
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	source := strings.TrimSpace(string(goroot)) + "/src/runtime/runtime2.go"
	text, err := os.ReadFile(source)
	require.NoError(t, err)
	fields := regexp.MustCompile(`(?m)^\t(goid|gopc|startpc)  +uint`)
	require.Len(t, fields.FindAll(text, -1), 3)

	// A file that stays in its place lets go reuse what it has compiled. go refuses an overlay of a toolchain in the
	// module cache, but not of a symlink to that toolchain.
	dir := world.Cached(t, "moved-fields", func(dir string) error {
		link := dir + "/goroot"
		overlay := fmt.Sprintf(`{"Replace": {%q: %q}}`, link+"/src/runtime/runtime2.go", dir+"/runtime2.go")
		return errors.Join(
			os.RemoveAll(link), os.Symlink(strings.TrimSpace(string(goroot)), link),
			os.WriteFile(dir+"/runtime2.go", fields.ReplaceAll(text, []byte("\t_ [2]uint64\n$0")), 0o644),
			os.WriteFile(dir+"/overlay.json", []byte(overlay), 0o644),
			world.Host("", []string{"GOROOT=" + link, "GOTOOLCHAIN=local"},
				link+"/bin/go", "test", "-c", "-vet=off", "-overlay", dir+"/overlay.json", "-o", dir+"/child", "."),
		)
	})
	assertAncestry(t, dir+"/child")

	layoutIn := func(program string) *layout {
		b := Cache{}.Of(startChild(t, program).Thread)
		return b.findLayout()
	}
	assert.Equal(t, layoutIn(testBinary(t)).id+2, layoutIn(dir+"/child").id)
}
