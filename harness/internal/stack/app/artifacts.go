package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// SaveLog copies the app's log among the stack's artifacts, masked and for its owner alone.
func (a *App) SaveLog() error {
	log := a.log
	if log.File == nil || a.Plan.Kind == plan.Group {
		return nil
	}
	to := filepath.Join(a.config.ArtifactsDir, a.Plan.Name+".log")
	return a.artifactsError(saveFile(to, 0o600, func(w io.Writer) error { return log.CopyTo(context.Background(), w) }))
}

// SaveArtifacts copies the files that the plan names. The app should have stopped, because many programs write
// their reports as they exit. It follows no symlink.
func (a *App) SaveArtifacts() error {
	if a.config.ArtifactsDir == "" || a.Box.Root == nil || len(a.Plan.Artifacts) == 0 {
		return nil
	}
	if err := root.CheckNoLink(a.Box.Root.Path); err != nil {
		return a.artifactsError(err)
	}
	from, err := os.OpenRoot(a.Box.Root.Path)
	if err != nil {
		return a.artifactsError(err)
	}
	defer from.Close()
	var first error // the walk goes on after it, to save what it can
	_ = fs.WalkDir(from.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		isCovered, mayMatch := matchArtifacts(a.Plan.Artifacts, name)
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (!mayMatch || name == root.Private):
			return fs.SkipDir
		case entry.IsDir() || !mayMatch:
		case entry.Type() == fs.ModeSymlink:
			a.Progress.Notice("artifacts: " + name + " is a link, which is not followed")
		case entry.Type().IsRegular() && isCovered:
			err = saveFromRoot(from, name, filepath.Join(a.config.ArtifactsDir, a.Plan.Name, filepath.FromSlash(name)))
		}
		if !errors.Is(err, fs.ErrNotExist) { // an app that is reset in place still runs, and may remove files
			first = cmp.Or(first, err)
		}
		return nil
	})
	return a.artifactsError(first)
}

func (a *App) artifactsError(err error) error {
	if err == nil {
		return nil
	}
	return &event.AppError{App: a.Plan.Name, Step: "artifacts", Err: err}
}

func saveFromRoot(from *os.Root, name, to string) error {
	f, err := from.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	save := func() error {
		return saveFile(to, info.Mode().Perm(), func(w io.Writer) error {
			_, err := io.Copy(w, f)
			return err
		})
	}
	if !fspath.Exists(to) {
		return save()
	}
	// The copy from before a reset may be that of the suite that failed.
	earlier := numberedName(to)
	if err := os.Rename(to, earlier); err != nil {
		return err
	}
	if err := save(); err != nil || fspath.Digest(to) != fspath.Digest(earlier) {
		return err
	}
	return os.Remove(earlier)
}

// numberedName returns the first of report~1.xml, report~2.xml and so on that is free.
func numberedName(path string) string {
	ext := filepath.Ext(path)
	for n := 1; ; n++ {
		if name := strings.TrimSuffix(path, ext) + "~" + strconv.Itoa(n) + ext; !fspath.Exists(name) {
			return name
		}
	}
}

// saveFile makes a file with exactly the given mode.
func saveFile(to string, mode fs.FileMode, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_ = f.Chmod(mode) // some file systems have no modes
	return errors.Join(write(f), f.Close())
}

// matchArtifacts reports whether one of the patterns matches a path or a directory above it, and whether one can
// match that or something below the path.
func matchArtifacts(patterns []string, name string) (isCovered, mayMatch bool) {
	down := func(rest []string, element string) [][]string {
		if len(rest) == 0 {
			mayMatch = true
			return nil
		}
		if !fspath.MatchElement(rest[0], element) { // ** matches any name
			return nil
		}
		return [][]string{rest[1:]}
	}
	for _, pattern := range patterns {
		elements := strings.Split(path.Clean(filepath.ToSlash(pattern)), "/")
		if elements[0] == "." || len(fspath.MatchDeep(strings.Split(name, "/"), elements, down)) > 0 {
			return true, true
		}
	}
	return false, mayMatch
}
