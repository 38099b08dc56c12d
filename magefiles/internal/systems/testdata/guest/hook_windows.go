package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func init() { cases["hook-accidents"] = hookAccidents }

// hookAccidents runs the tests that the workflow for Windows runs.
func hookAccidents(s *setting) error {
	bin := filepath.Join(s.Kit, "everysystem", "bin")
	cmd := exec.Command(filepath.Join(bin, "everysystem.exe"), "-test.v", "-test.run=^TestGo$")
	cmd.Env = append([]string{
		"SCRATCHKIT_TEST_SCRATCH=" + s.program("scratch"), "TMP=" + s.path("tmp"),
		"PATH=" + bin + string(os.PathListSeparator) + systemPath,
	}, s.Env...)
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: TestGo ") {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
}
