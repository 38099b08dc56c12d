package toolchain

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// InForeignWorkspace reports whether the go.work that go finds from dir lies above dir's checkout, and lists no module
// of that checkout. In a worktree inside the main checkout, go would then build the code of the main checkout.
func InForeignWorkspace(dir string) bool {
	dir = fspath.Resolve(dir)
	checkout, workspace := fspath.Upward(dir, ".git"), fspath.Upward(dir, "go.work")
	if checkout == "" || workspace == "" || fspath.Within(workspace, checkout) {
		return false
	}
	data, _ := os.ReadFile(filepath.Join(workspace, "go.work"))
	work, err := modfile.ParseWork("go.work", data, nil)
	return err == nil && !slices.ContainsFunc(work.Use, func(use *modfile.Use) bool { // go reports a broken file
		return fspath.Within(fspath.Resolve(fspath.Abs(workspace, use.Path)), checkout)
	})
}
