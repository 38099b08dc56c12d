package hook

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var uses = map[string]judge.Use{
	"look": judge.Look, "read": judge.Read, "rewrite": judge.Rewrite, "write": judge.Write, "create": judge.Create,
	"readOrCreate": judge.ReadOrCreate, "makeDir": judge.MakeDir, "remove": judge.Remove, "replace": judge.Replace,
	"alter": judge.Alter, "share": judge.Share, "nameless": judge.Nameless,
}

// keepsLink reports whether a use never follows a symbolic link in the last element.
func keepsLink(use judge.Use) bool {
	if use == judge.Share {
		return fspath.System != "darwin" // there, a hard link to a symbolic link is a new name for its target
	}
	return slices.Contains([]judge.Use{judge.Create, judge.MakeDir, judge.Remove, judge.Replace}, use)
}

func (c *call) file() (syscall.Errno, error) {
	q := c.question
	paths, names := q.Values["path"], q.Values["use"]
	if len(paths) == 0 || len(paths) != len(names) {
		return 0, errors.New("each path needs a use")
	}
	files := make([]judge.File, len(paths))
	for i, path := range paths {
		use, known := uses[names[i]]
		if !known || !filepath.IsAbs(path) {
			return 0, errors.New("a use is unknown, or a path is not absolute")
		}
		if filepath.Base(path) == trialName && fspath.Within(filepath.Clean(path), c.address) {
			c.passedTrial.Store(true)
			return syscall.ENOENT, nil
		}
		follow := !q.isSet("nofollow") && !keepsLink(use)
		files[i] = judge.File{Route: judge.Walk(c.pid, path, follow), Use: use}
	}
	return c.Files(q.isSet("open"), files...), nil
}
