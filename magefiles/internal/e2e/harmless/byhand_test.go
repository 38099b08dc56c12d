//go:build integration && linux

package harmless

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestTheTemporaryFilesThatGoWithTheRunAreNamed(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		file, dir, gone := unusedName(t, "/tmp"), unusedName(t, "/tmp"), unusedName(t, "/tmp")
		script := fmt.Sprintf("echo >%s; mkdir %s; echo >%[2]s/a.xml; echo >%s; rm %[3]s", file, dir, gone)
		w.Scratch("exec", "--", "sh", "-ec", script).Expect(0, "removed with the run", file, dir+"/a.xml").Lacks(gone)
		assert.NoFileExists(t, file)
		w.Scratch("exec", "--", "true").Expect(0).Lacks("removed with the run")
	})
}
