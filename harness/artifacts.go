package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// makeArtifactsDir makes the directory for the artifacts of one stack, or returns "" if none are wanted.
// It takes a name that is free, so that stacks which run side by side or in turn overwrite nothing.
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
		if err = os.Mkdir(dir, 0o755); err == nil {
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
		_, err := path.Match(filepath.ToSlash(pattern), "")
		if err != nil {
			err = fmt.Errorf("%q: %w", pattern, err)
		} else if strings.HasPrefix(pattern, "$") {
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

// saveLog copies the app's log among the stack's artifacts.
func (a *instance) saveLog() error {
	log := a.logs.app
	if log.File == nil || a.spec.isGroup() {
		return nil
	}
	to := filepath.Join(a.stack.artifacts, a.spec.Name+".log")
	return a.artifactsError(saveFile(to, io.NewSectionReader(log, 0, log.End())))
}

// saveArtifacts copies the files that Spec.Artifacts names, over any that it has copied before. The app must have
// stopped, because many programs write their reports as they exit. It follows no link.
func (a *instance) saveArtifacts() error {
	if a.stack.artifacts == "" || a.box.Root == nil || len(a.spec.Artifacts) == 0 {
		return nil
	}
	from, err := os.OpenRoot(a.box.Root.Path)
	if err != nil {
		return a.artifactsError(err)
	}
	defer from.Close()
	var patterns []pattern
	for _, text := range a.spec.Artifacts {
		patterns = append(patterns, strings.Split(path.Clean(filepath.ToSlash(text)), "/"))
	}
	var first error // the walk goes on after it, to save what it can
	_ = fs.WalkDir(from.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		elements := strings.Split(name, "/")
		mayMatch := slices.ContainsFunc(patterns, func(p pattern) bool { return p.reaches(elements) })
		isCovered := slices.ContainsFunc(patterns, func(p pattern) bool { return p.covers(elements) })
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
		first = cmp.Or(first, err)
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
	return saveFile(to, f)
}

func saveFile(to string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	f, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

// A pattern holds the elements of an entry of Spec.Artifacts.
type pattern []string

// covers reports whether the pattern matches a path, or a directory above it.
func (p pattern) covers(elements []string) bool {
	switch {
	case len(p) == 0 || p[0] == ".":
		return true
	case p[0] == "**":
		return p[1:].covers(elements) || len(elements) > 0 && p.covers(elements[1:])
	}
	return len(elements) > 0 && matches(p[0], elements[0]) && p[1:].covers(elements[1:])
}

// reaches reports whether the pattern can cover a path or something below it.
func (p pattern) reaches(elements []string) bool {
	if len(p) == 0 || len(elements) == 0 || p[0] == "**" || p[0] == "." {
		return true
	}
	return matches(p[0], elements[0]) && p[1:].reaches(elements[1:])
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // Check has passed
	return ok
}
