//go:build integration && linux

package apps

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestASuitesRootIsMadeDuringTheBootAndNeverLeft(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("app.sh", "#!/bin/sh\nuntil [ -e next ]; do sleep 0.01; done\nexec $(cat next)\n")
		app(w, "run: ./app.sh")
		boot := func() (run *world.Proc, root string) {
			w.Run("rm", "-f", "next").Expect(0)
			run = w.Start("scratch", "run", "web", "--", "printenv", "HOME")
			world.Eventually(t, func() error {
				roots, err := filepath.Glob(w.Base + "/web-suite-*")
				if root = strings.Join(roots, " "); root == "" {
					return errors.Join(err, errors.New("the suite has no root"))
				}
				return nil
			})
			return run, root
		}
		goOn := func(command string) { w.Run("sh", "-c", "echo "+command+" >draft; mv draft next").Expect(0) }

		run, root := boot()
		goOn("testapp")
		run.Wait().Expect(0, root+"/")
		require.NoError(t, w.Left())

		run, _ = boot()
		goOn("false")
		run.Wait().Expect(4)
		require.NoError(t, w.Left())

		run, _ = boot()
		run.Signal(syscall.SIGKILL)
		run.Wait()
		w.AssertNothingLeft()
	})
}
