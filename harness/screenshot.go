package harness

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// saveScreenshots saves the screen of each app that has a display. Call it at a failure, while the apps still run.
// suite names the suite that failed, if one with a name did.
func (s *stack) saveScreenshots(suite string) {
	for _, a := range s.apps {
		a.saveScreenshot(suite)
	}
}

// saveScreenshot keeps only the first screenshot that a failure asks for, as the windows are gone by the next.
// Each named suite has a failure of its own. A screenshot that cannot be saved is only a notice.
func (a *instance) saveScreenshot(suite string) {
	d := a.desktop
	if d == nil || !d.running.Load() || d.screenshotTaken.Swap(true) && suite == "" {
		return
	}
	dir := a.stack.artifacts
	if dir == "" && !a.box.Spec.Keep.Applies(true) {
		a.progress.notice("set SCRATCH_ARTIFACTS=DIR to get a screenshot of a failure")
		return
	} else if dir == "" {
		dir = a.box.Private("")
	}
	file := filepath.Join(dir, strings.TrimSuffix(a.spec.Name+"."+suite, ".")+".png")
	if err := d.writeScreenshot(file); err != nil {
		a.progress.notice("no screenshot: " + err.Error())
		return
	}
	a.progress.notice("screenshot: " + file)
}

// writeScreenshot follows no link out of the file's directory, in which the app may have put one.
func (d *desktop) writeScreenshot(file string) error {
	if err := root.CheckPrivate(d.app.app.Root()); err != nil {
		return err
	}
	picture, err := d.Screenshot()
	if err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.WriteFile(filepath.Base(file), picture, 0o644)
}
