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

func TestWhatTheUserWritesThroughExecOrAShellIsNeverATestsOwn(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		standard(w, "echo test >report").Expect(0)
		for range 2 {
			w.Scratch("exec", "--", "sh", "-ec", "rm -rf notes report; mkdir notes; echo mine >notes/a").Expect(0)
		}
		standard(w, "rm -rf notes").Expect(3, "notes")
		assert.Equal(t, "mine\n", w.Read("notes/a"))

		w.Run("sh", "-ec", "echo 'echo typed >draft' | SHELL=sh scratch shell").Expect(0)
		standard(w, "rm draft").Expect(3, "draft")
		w.Scratch("exec", "--", "rm", "draft").Expect(3, "draft")
		assert.Equal(t, "typed\n", w.Read("draft"))
	})
}
