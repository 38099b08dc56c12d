package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// makeArtifactsDir makes the directory for the artifacts of one stack, or returns "" if none are wanted.
// It takes a name that is free, so that stacks which run side by side or in turn overwrite nothing.
// It is as private as the roots that its files come from.
func makeArtifactsDir(top Spec) (string, error) {
	given, setting := top.ArtifactsDir, "ArtifactsDir"
	if given == "" {
		given, setting = os.Getenv("SCRATCH_ARTIFACTS"), "SCRATCH_ARTIFACTS"
	}
	if given == "" {
		return "", nil
	}
	parent, err := filepath.Abs(given)
	if err == nil {
		err = os.MkdirAll(parent, 0o755)
	}
	for n, name := 2, top.Name; err == nil; n, name = n+1, top.Name+"-"+strconv.Itoa(n) {
		dir := filepath.Join(parent, name)
		if err = os.Mkdir(dir, 0o700); err == nil {
			return dir, nil
		} else if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return "", &ConfigError{Err: fmt.Errorf("%s must be a folder that can be written: %w", setting, err)}
}

func checkArtifacts(patterns []string) error {
	var errs []error
	for i, pattern := range patterns {
		var err error
		if strings.HasPrefix(pattern, "$") {
			err = fmt.Errorf("%s does not expand here; a pattern is relative to the root", pattern)
		}
		errs = append(errs, keyerr.At(cmp.Or(checkPlace(pattern), err), "artifacts", strconv.Itoa(i)))
	}
	return errors.Join(errs...)
}

// saveArtifacts saves the logs and the artifacts of a stack that has stopped.
func (s *stack) saveArtifacts() error {
	if s.artifacts == "" {
		return nil
	}
	var errs []error
	for _, a := range s.apps {
		errs = append(errs, a.saveLog(), a.saveArtifacts())
	}
	s.main().progress.notice("logs and artifacts are in " + s.artifacts)
	return errors.Join(errs...)
}

// saveLog copies the app's log among the stack's artifacts, masked and for its owner alone.
func (a *instance) saveLog() error {
	log := a.logs.app
	if log.File == nil || a.spec.isGroup() {
		return nil
	}
	to := filepath.Join(a.stack.artifacts, a.spec.Name+".log")
	return a.artifactsError(saveFile(to, 0o600, func(w io.Writer) error { return log.CopyTo(context.Background(), w) }))
}

// saveArtifacts copies the files that Spec.Artifacts names. The app should have stopped, because many programs write
// their reports as they exit. It follows no link.
func (a *instance) saveArtifacts() error {
	if a.stack.artifacts == "" || a.box.Root == nil || len(a.spec.Artifacts) == 0 {
		return nil
	}
	if err := root.CheckNoLink(a.box.Root.Path); err != nil {
		return a.artifactsError(err)
	}
	from, err := os.OpenRoot(a.box.Root.Path)
	if err != nil {
		return a.artifactsError(err)
	}
	defer from.Close()
	var first error // the walk goes on after it, to save what it can
	_ = fs.WalkDir(from.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		isCovered, mayMatch := matchArtifacts(a.spec.Artifacts, name)
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (!mayMatch || name == root.Private):
			return fs.SkipDir
		case entry.IsDir() || !mayMatch:
		case entry.Type() == fs.ModeSymlink:
			a.progress.notice("artifacts: " + name + " is a link, which is not followed")
		case entry.Type().IsRegular() && isCovered:
			err = saveFromRoot(from, name, filepath.Join(a.stack.artifacts, a.spec.Name, filepath.FromSlash(name)))
		}
		if !errors.Is(err, fs.ErrNotExist) { // an app that is reset in place still runs, and may remove files
			first = cmp.Or(first, err)
		}
		return nil
	})
	return a.artifactsError(first)
}

func (a *instance) artifactsError(err error) error {
	if err == nil {
		return nil
	}
	return &AppError{App: a.spec.Name, Step: "artifacts", Err: err}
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
