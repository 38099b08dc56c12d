//go:build linux || windows

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
)

// A setting is the directories and the user of one case.
type setting struct {
	plan.Plan
	plan.Pass
	runs int
}

func (s *setting) path(name string) string    { return filepath.Join(s.Dir, name) }
func (s *setting) program(name string) string { return filepath.Join(s.Kit, "bin", name+exe) }

// reset makes a new stand-in home with the checkout in it.
func (s *setting) reset() error {
	return errors.Join(
		os.RemoveAll(s.Dir),
		os.CopyFS(s.path(plan.Checkout), os.DirFS(filepath.Join(s.Kit, "checkout"))),
		os.Mkdir(s.path("tmp"), 0o755),
		s.prepareSystem(),
	)
}

// A run is one scratch command. Its output goes to files, because Wine's server holds pipes open.
type run struct {
	*exec.Cmd
	logFile, reportFile string
}

func (s *setting) start(args ...string) (*run, error) {
	s.runs++
	name := s.path(fmt.Sprint("run", s.runs))
	r := &run{Cmd: exec.Command(s.program("scratch"), args...), logFile: name + ".log", reportFile: name + ".json"}
	log, err := os.Create(r.logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	r.Dir, r.Stdout, r.Stderr = s.path(plan.Checkout), log, log
	r.Env = append([]string{
		"HOME=" + s.path("home"), "USERPROFILE=" + s.path("home"), "TMPDIR=" + s.path("tmp"), "TMP=" + s.path("tmp"),
		"SCRATCH_BASE=" + s.path("base"), "SCRATCH_GUARD=" + s.Guard, "SCRATCH_REPORT=" + r.reportFile,
		"SCRATCH_VERBOSE=1",
		"PATH=" + filepath.Join(s.Kit, "bin") + string(os.PathListSeparator) + systemPath,
	}, s.Env...)
	s.adapt(r.Cmd)
	return r, r.Start()
}

func (r *run) output() string {
	data, _ := os.ReadFile(r.logFile) // without it, the check that wants its text fails
	return string(data)
}

func (r *run) errorf(format string, args ...any) error {
	return fmt.Errorf("scratch %s: %w\n%s", strings.Join(r.Args[1:], " "), fmt.Errorf(format, args...), r.output())
}

// scratch runs a command to its end, and checks its exit code and that it printed a text.
func (s *setting) scratch(code int, text string, args ...string) (*run, error) {
	r, err := s.start(args...)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(s.Patience(), func() { _ = r.Process.Kill() }).Stop()
	if err := r.Wait(); r.ProcessState.ExitCode() != code {
		return nil, r.errorf("want exit code %d, got %v", code, err)
	}
	if !strings.Contains(r.output(), text) {
		return nil, r.errorf("the output lacks %q", text)
	}
	return r, nil
}

// A violation holds the fields of the JSON report that the cases check.
type violation struct {
	Op, Target, Test, File string
	Line                   int
}

// guarded is scratch for a run of an app or of tests. It also checks the guard level, and that no root is left.
func (s *setting) guarded(code int, text string, args ...string) ([]violation, error) {
	r, err := s.scratch(code, text, args...)
	if err != nil {
		return nil, err
	}
	var report struct {
		Guard      string
		Violations []violation
	}
	data, err := os.ReadFile(r.reportFile)
	if err = errors.Join(err, json.Unmarshal(data, &report)); err != nil {
		return nil, r.errorf("read the report: %w", err)
	}
	if want := s.levelOf(args[0]); report.Guard != want {
		return nil, r.errorf("want guard level %s, got %s", want, report.Guard)
	}
	if roots := s.roots(); len(roots) > 0 {
		return nil, r.errorf("roots are left: %s", roots)
	}
	return report.Violations, nil
}

func (s *setting) levelOf(verb string) string {
	if verb == "test" && s.TestLevel != "" {
		return s.TestLevel
	}
	return s.Level
}

// reports says whether the level of a verb names violations.
func (s *setting) reports(verb string) bool {
	return s.levelOf(verb) == "kernel" || s.levelOf(verb) == "hook"
}

func (s *setting) roots() []string {
	roots, _ := filepath.Glob(filepath.Join(s.path("base"), "*", ".scratchkit")) // the pattern is valid
	return roots
}

// eventually waits until a condition holds.
func (s *setting) eventually(what string, holds func() bool) error {
	for deadline := time.Now().Add(s.Patience()); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited in vain until %s", what)
		}
	}
	return nil
}
