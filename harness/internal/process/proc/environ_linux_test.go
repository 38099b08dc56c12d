//go:build integration

package proc

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestEnvironsSeesAVariableSetAfterTheStart(t *testing.T) {
	const script = "import os, sys; os.environ['LATER'] = 'yes'; print(flush=True); sys.stdin.read()"
	python, environs := world.Need(t, "python3"), Environs{}
	for range 2 { // the second process uses the cached offset, at another address
		c := start(t, exec.Command(python, "-I", "-S", "-c", script))
		assert.Contains(t, environs.Of(c.pid), "LATER=yes")
	}
}
