//go:build linux || windows

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// cases maps each name that a plan may hold to its check. Each system adds its own.
var cases = map[string]func(*setting) error{
	"app":            passingApp("web"),
	"app-violation":  violatingApp("web"),
	"test":           passingTest("TestInnocent"),
	"test-violation": violatingTest,
	"lease":          passingTest("TestLease"),
	"listed-program": passingTest("TestListedProgram"),
	"kill":           killedRun,
	"go-version":     showGoVersion,
	"doctor-check": func(s *setting) error {
		_, err := s.scratch(0, "accidents at guard level "+s.Level, "doctor", "--check")
		return err
	},
}

func passingApp(name string) func(*setting) error {
	return func(s *setting) error {
		// The suite prints the app's HOME, which must lie in the base.
		_, err := s.guarded(0, "\n"+s.path("base"), "run", name, "--", "/env/HOME")
		return err
	}
}

func violatingApp(name string) func(*setting) error {
	return func(s *setting) error {
		// Otherwise an app that runs as another user would fail even without the guard.
		if err := os.Chmod(s.path("home"), 0o777); err != nil {
			return err
		}
		_, err := s.strayWrite("run", name, "--", "/write?path="+s.path("home/stray"))
		return err
	}
}

func testArgs(name string) []string {
	return []string{"test", "--", "-count=1", "-vet=off", "-v=true", "-run=^" + name + "$"}
}

func passingTest(name string) func(*setting) error {
	return func(s *setting) error {
		_, err := s.guarded(0, "--- PASS: "+name, testArgs(name)...)
		return errors.Join(err, s.expectStrayFile(false))
	}
}

// showGoVersion passes on the output of a test, in which the host looks for the version.
func showGoVersion(s *setting) error {
	r, err := s.scratch(0, "--- PASS: TestInnocent", testArgs("TestInnocent")...)
	if err == nil {
		_, err = fmt.Print(r.output())
	}
	return err
}

func violatingTest(s *setting) error {
	v, err := s.strayWrite(testArgs("TestViolation")...)
	if err != nil || !s.reports("test") {
		return err
	}
	source, err := os.ReadFile(filepath.Join(s.Kit, "checkout", "probe_test.go"))
	before, _, _ := strings.Cut(string(source), `"../../stray"`)
	line := strings.Count(before, "\n") + 1
	if v.Test != "TestViolation" || filepath.Base(v.File) != "probe_test.go" || v.Line != line {
		return fmt.Errorf("want TestViolation at probe_test.go:%d, got %+v", line, v)
	}
	return err
}

// strayWrite runs a command that writes to the stand-in home, and checks what the level promises.
// At level env the write must succeed, which shows that the other levels have something to block.
func (s *setting) strayWrite(args ...string) (v violation, err error) {
	if !s.reports(args[0]) {
		_, err := s.guarded(0, "not enforced", args...)
		return v, errors.Join(err, s.expectStrayFile(s.levelOf(args[0]) == "env"))
	}
	found, err := s.guarded(3, "real home", args...)
	if err != nil {
		return v, err
	}
	if len(found) != 1 || found[0].Op != "write" || found[0].Target != s.path("home/stray") {
		return v, fmt.Errorf("want only the write to the home, got %+v", found)
	}
	return found[0], s.expectStrayFile(false)
}

func (s *setting) expectStrayFile(want bool) error {
	if _, err := os.Stat(s.path("home/stray")); (err == nil) != want {
		return fmt.Errorf("the stand-in home was written: %v, want %v", err == nil, want)
	}
	return nil
}

// A liveApp is an app that scratch up holds.
type liveApp struct {
	*run
	BaseURL, Root string
}

func (s *setting) up() (app *liveApp, err error) {
	app = new(liveApp)
	if app.run, err = s.start("up", "web", "--json"); err != nil {
		return nil, err
	}
	err = s.eventually("the app is up", func() bool {
		_, rest, _ := strings.Cut("\n"+app.output(), "\n{")
		line, _, _ := strings.Cut(rest, "\n")
		var status struct{ BaseURL, Root string }
		_ = json.Unmarshal([]byte("{"+line), &status) // the line may not be whole yet
		app.BaseURL, app.Root = status.BaseURL, status.Root
		report, _ := os.ReadFile(app.reportFile) // it is written only when the run has ended
		return app.Root != "" || len(report) > 0
	})
	if err != nil || !app.listens() || len(s.roots()) != 1 {
		return nil, errors.Join(err, app.errorf("want a listening app in one root"), app.kill())
	}
	return app, nil
}

func (a *liveApp) listens() bool {
	conn, err := net.Dial("tcp", strings.TrimPrefix(a.BaseURL, "http://"))
	return err == nil && conn.Close() == nil
}

func (a *liveApp) kill() error {
	err := a.Process.Kill()
	_ = a.Wait() // it reports the kill
	return err
}

func (a *liveApp) isGone() bool {
	_, err := os.Stat(a.Root)
	return errors.Is(err, os.ErrNotExist) && !a.listens()
}

func killedRun(s *setting) error {
	app, err := s.up()
	if err != nil {
		return err
	}
	return errors.Join(app.kill(), s.eventually("the app and its root are gone", app.isGone))
}
