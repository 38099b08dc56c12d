package harness

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// runsInRoot reports whether the app's working directory is in its root.
func (s Spec) runsInRoot() bool {
	return strings.HasPrefix(s.Dir, "$SCRATCH_ROOT") || strings.HasPrefix(s.Dir, "${SCRATCH_ROOT}")
}

// dirOutsideRoot returns where the build and the suite run, and the app too unless it runs in its root.
func (s Spec) dirOutsideRoot(repo string) (string, error) {
	if s.runsInRoot() {
		return repo, nil
	}
	dir := fspath.Resolve(fspath.Abs(repo, fspath.Tilde(cmp.Or(s.Dir, "."), fspath.Home())))
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	return dir, keyerr.At(err, "dir")
}

// makeDirInRoot makes the working directory of an app that runs in its root, and has the sandbox use it.
func makeDirInRoot(spec Spec, box *sandbox.Sandbox) error {
	if !spec.runsInRoot() {
		return nil
	}
	dir, err := expand.Word(spec.Dir, box.Vars.Lookup)
	if err == nil {
		dir, err = resolveInRoot(box, dir)
	}
	if err != nil {
		return keyerr.At(err, "dir")
	}
	if box.Dir != dir { // during a reset, others may be reading it
		box.Dir = dir
	}
	return os.MkdirAll(box.Dir, 0o755)
}
