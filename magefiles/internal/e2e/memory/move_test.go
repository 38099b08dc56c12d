//go:build integration && linux

package memory_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The checkout shares a disk with the temporary directory of plain go test, so the same test must pass in memory.
func TestFilesMoveBetweenMemoryAndTheDiskAsUnderPlainGoTest(t *testing.T) {
	each(t, func(t *testing.T, m machine) {
		m.Copy("magefiles/internal/e2e/memory/testdata/move_test.go.txt", "move_test.go")
		m.Env["GOTMPDIR"] = m.Tmp // go then links the test binary on disk
		m.Run("go", "test", "-count=1", ".").Expect(0)
		m.Scratch("test", "--", "-count=1", "-v", ".").Expect(0, "in "+m.inMemory+"/")
		drafts, _ := filepath.Glob(m.Path(".scratchkit-*"))
		assert.Empty(t, drafts)
		m.assertNothingLeft()
	})
}

func TestAMoveFromMemoryIsStillJudged(t *testing.T) {
	each(t, func(t *testing.T, m machine) {
		m.Write("source.txt", "source")
		m.goTest("os", `for _, to := range []string{"source.txt", "`+m.Path("~/notes.txt")+`"} {
			from := t.TempDir() + "/new"
			os.WriteFile(from, []byte("replaced"), 0o644)
			os.Rename(from, to)
		}`)
		before := m.Snapshot()
		m.Scratch("test").Expect(3, "source.txt", "notes.txt")
		m.AssertUnchanged(before)
		m.Run("go", "test", ".").Expect(0)
		assert.Equal(t, "replaced", m.Read("~/notes.txt"))
	})
}
