package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim"
)

// These are the directories of a cell that its environment variables point to.
const (
	HomeDir    = "home"
	TmpDir     = "tmp"
	RuntimeDir = "xdg"
	// testTmpDir replaces TmpDir for tests. Its name is short because tests make Unix sockets below it.
	testTmpDir = "t"
)

// firstCell is the directory, in a root for tests, of the cell that the sandbox builds.
const firstCell = "model"

// Cell is a scratch home and a temporary directory, with the policy that names them. It is plain data, so it can be
// sent to another process. An app's cell is its root. A root for Go tests has one cell for each package.
type Cell struct {
	// Root is the path of the root, and Dir that of the cell.
	Root, Dir string
	Status    guard.Status
	Policy    decision.Policy
	// Shims names the listed programs that tests find on PATH.
	Shims []string
}

// Copy makes another cell for tests in the same root, with the same files. The new cell's policy names the new cell's
// paths.
func (c Cell) Copy() (Cell, error) {
	dir, err := makeCellDir(c.Root)
	if err != nil {
		return Cell{}, err
	}
	for _, name := range []string{HomeDir, testTmpDir, RuntimeDir} {
		from, to := filepath.Join(c.Dir, name), filepath.Join(dir, name)
		if err := errors.Join(os.Mkdir(to, 0o700), os.CopyFS(to, os.DirFS(from))); err != nil {
			return Cell{}, err
		}
	}
	if err := openToOtherAccounts(dir); err != nil {
		return Cell{}, err
	}
	rename := strings.NewReplacer(c.Dir, dir).Replace
	return policy.MapStrings(c, rename), rewriteFiles(filepath.Join(dir, HomeDir), rename)
}

// rewriteFiles changes the text of the files in a new scratch home. Those files are the settings of toolchains, which
// contain the cell's paths.
func rewriteFiles(home string, change func(string) string) error {
	return filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		if changed := change(string(text)); err == nil && changed != string(text) {
			err = os.WriteFile(path, []byte(changed), 0o600)
		}
		return err
	})
}

// makeCellDir makes a directory with a short, unused name. The search starts from the process id, so that two processes
// seldom try the same name.
func makeCellDir(root string) (string, error) {
	for n := int64(os.Getpid() % (36 * 36)); ; n++ {
		dir := filepath.Join(root, "_"+strconv.FormatInt(n, 36))
		if err := os.Mkdir(dir, 0o700); !errors.Is(err, os.ErrExist) {
			return dir, err
		}
	}
}

// LinkShims puts the listed programs into the cell. Call it once, after the last change to the policy.
func (c *Cell) LinkShims() error {
	if len(c.Shims) == 0 {
		return nil
	}
	return shim.Link(c.Root, c.Dir, c.Shims, c.Status, c.Policy)
}

// Withheld returns a line for each listed program that did not get some of a test's environment variables.
func (c *Cell) Withheld() []string { return shim.Withheld(c.Dir) }

// openToOtherAccounts lets other accounts pass through to the temporary directory of a cell, if the caller is root.
// A service that a test starts there then runs as another account. No directory can be listed by them.
func openToOtherAccounts(cell string) (err error) {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, dir := range []string{filepath.Dir(cell), cell, filepath.Join(cell, testTmpDir)} {
		err = errors.Join(err, os.Chmod(dir, 0o711))
	}
	return err
}
