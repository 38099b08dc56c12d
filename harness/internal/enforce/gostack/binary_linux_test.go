//go:build integration

package gostack

import (
	"os"
	"os/exec"
	"path/filepath"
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
