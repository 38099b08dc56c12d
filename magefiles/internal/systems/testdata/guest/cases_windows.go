package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/scratchkit/scratchkit/magefiles/internal/systems/testdata/plan"
)

const exe, systemPath = ".exe", `C:\windows\system32`

func init() {
	programs["write-like-git"] = writeLikeGit
	cases["sweep"] = sweepKeptRoot
	cases["starter-app"] = starterApp
	cases["backslashes"] = backslashes
	cases["log-access"] = logAccess
	cases["batch-arguments"] = batchArguments
	cases["listed-batch-file"] = listedBatchFile
	cases["proof-paths"] = proofPaths
}

func (*setting) prepareSystem() error { return nil }
func (*setting) adapt(*exec.Cmd)      {}

// configure writes scratch.yaml, with the line that apps need on Windows.
func (s *setting) configure(text string) error {
	return os.WriteFile(s.path(plan.Checkout+"/scratch.yaml"), []byte("fallback: env\n"+text), 0o644)
}

// sweepKeptRoot stands in for the sweep of a stale root, as Windows itself ends the processes of a killed run.
func sweepKeptRoot(s *setting) error {
	s.Env = append(s.Env, "SCRATCH_KEEP=1")
	if _, err := s.scratch(0, "ok", "run", "web", "--", "/healthz"); err != nil || len(s.roots()) != 2 {
		return errors.Join(err, errors.New("want the kept roots of the app and its suite"))
	}
	if _, err := s.scratch(0, "", "sweep", "--all"); err != nil || len(s.roots()) != 0 {
		return errors.Join(err, errors.New("want no root"))
	}
	return nil
}

func starterApp(s *setting) error {
	if err := os.Remove(s.path(plan.Checkout + "/scratch.yaml")); err != nil {
		return err
	}
	if _, err := s.scratch(0, "scratch.yaml", "init"); err != nil {
		return err
	}
	if _, err := s.scratch(2, "fallback: env", "run", "app"); err != nil {
		return err
	}
	starter, err := os.ReadFile(s.path(plan.Checkout + "/scratch.yaml"))
	if err == nil {
		err = s.configure(string(starter))
	}
	if err != nil {
		return err
	}
	_, err = s.guarded(0, "the app is up in "+s.path("base"), "run", "app")
	return err
}

func backslashes(s *setting) error {
	err := errors.Join(copyProgram(s.program("testapp"), s.path(plan.Checkout+"/app.exe")),
		s.configure(`apps: {web: {run: .\app.exe, suite: arguments C:\dir\file}}`))
	if err == nil {
		_, err = s.guarded(0, `["C:\\dir\\file"]`, "run", "web")
	}
	return err
}

// writeLikeGit fails if its output lacks the right to write data, as the programs of Git for Windows do.
// A handle that was opened for appending lacks it.
func writeLikeGit([]string) error {
	const fileAccessInformation = 8
	var access uint32
	var status windows.IO_STATUS_BLOCK
	query := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtQueryInformationFile")
	failure, _, _ := query.Call(os.Stdout.Fd(), uintptr(unsafe.Pointer(&status)), uintptr(unsafe.Pointer(&access)),
		unsafe.Sizeof(access), fileAccessInformation)
	if failure != 0 || access&windows.FILE_WRITE_DATA == 0 {
		return fmt.Errorf("stdout has the access %#x (status %#x)", access, failure)
	}
	_, err := fmt.Println("written")
	return err
}

// logAccess checks that such a program can write to an app's log, and that later output follows its own.
func logAccess(s *setting) error {
	appended, err := os.OpenFile(s.path("appended"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer appended.Close()
	control := exec.Command(s.program("write-like-git"))
	control.Stdout = appended
	if control.Run() == nil {
		return errors.New("want a failure on a file that is open for appending")
	}

	const app = "{init: [write-like-git, arguments 2], run: arguments 3, suite: arguments}"
	if err := s.configure("apps: {web: " + app + "}"); err != nil {
		return err
	}
	s.Env = append(s.Env, "SCRATCH_KEEP=1")
	if _, err := s.scratch(4, `["3"]`, "run", "web"); err != nil || len(s.roots()) != 1 {
		return errors.Join(err, errors.New("want one kept root"))
	}
	log, err := os.ReadFile(filepath.Join(s.roots()[0], "log"))
	if string(log) != "written\n[\"2\"]\n[\"3\"]\n" {
		return errors.Join(err, fmt.Errorf("want the output of all commands in order, got %q", log))
	}
	return nil
}

// writeBatchFile puts a batch file on PATH that passes its arguments on, as npm.cmd and npx.cmd do.
func (s *setting) writeBatchFile() error {
	text := "@echo off\r\n\"" + s.program("arguments") + "\" %*\r\n"
	return os.WriteFile(filepath.Join(s.Kit, "bin", "forward.cmd"), []byte(text), 0o755)
}

// batchArguments leaves out %, because Wine's cmd.exe, unlike that of Windows, expands the result of %* again.
func batchArguments(s *setting) error {
	err := errors.Join(s.writeBatchFile(), s.configure("apps: {web: {run: testapp, suite: forward}}"))
	if err == nil {
		words := []string{"a|b", "c&d", "<e>", "two words", "", `dir\`, "(f)^"}
		_, err = s.guarded(0, fmt.Sprintf("%q", words), append([]string{"run", "web", "--"}, words...)...)
	}
	return err
}

func listedBatchFile(s *setting) error {
	const config = "test: {programs: {forward: {run: forward <any>}}}"
	if err := errors.Join(s.writeBatchFile(), s.configure(config)); err != nil {
		return err
	}
	return passingTest("TestListedBatchFile")(s)
}

// proofPaths runs a unit test that builds only for Windows.
func proofPaths(s *setting) error {
	const test = "TestJudgeReadsPathsAsWindowsDoes"
	out, err := exec.Command(s.program("proof.test"), "-test.v", "-test.run="+test).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+test) {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
}
