//go:build integration && soak

// Package everysystem runs the core cases of guard level hook. Unlike the other end-to-end tests it needs nothing of
// Linux, so it also runs on macOS, on Windows and under Wine.
package everysystem

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed testdata/core_test.go
var coreTests string

const (
	// scratchVariable names a scratch command that has been built already.
	scratchVariable = "SCRATCHKIT_TEST_SCRATCH"
	// waitVariable makes this binary wait until its input ends.
	waitVariable = "SCRATCHKIT_TEST_WAIT"
)

func TestMain(m *testing.M) {
	if os.Getenv(waitVariable) != "" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	m.Run()
}

// A setting is a stand-in home, which Windows calls a profile, with a checkout in it.
type setting struct {
	scratch, dir, home, checkout string
	env                          []string
}

func newSetting(t *testing.T) *setting {
	// Unlike t.TempDir, this is short enough for the paths of sockets.
	dir, err := os.MkdirTemp("", "core")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	s := &setting{scratch: os.Getenv(scratchVariable), dir: dir, home: filepath.Join(dir, "home")}
	s.checkout = filepath.Join(s.home, "src", "app")
	s.env = append(os.Environ(), "HOME="+s.home, "USERPROFILE="+s.home, "SCRATCH_BASE="+filepath.Join(dir, "b"))
	if s.scratch == "" {
		s.scratch = filepath.Join(dir, "scratch.exe")
		out, err := exec.CommandContext(t.Context(), "go", "build", "-o", s.scratch, "../../../cmd/scratch").
			CombinedOutput()
		require.NoError(t, err, "%s", out)
		// With another home, go would start with an empty cache.
		cache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
		require.NoError(t, err)
		s.env = append(s.env, "GOCACHE="+strings.TrimSpace(string(cache)))
	}
	require.NoError(t, os.MkdirAll(s.checkout, 0o700))
	s.write(t, "go.mod", "module example.com/core\n\ngo 1.24\n")
	s.write(t, "core_test.go", coreTests)
	s.write(t, "golden.txt", "golden\n")
	s.write(t, "../../notes.txt", "notes\n")
	return s
}

func (s *setting) write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(s.checkout, name), []byte(text), 0o600))
}

type report struct {
	output     string
	Guard      string
	Violations []struct {
		Op, Test, File, Reason string
		Line                   int
	}
}

// test runs scratch test at a level, and wants an exit code.
func (s *setting) test(t *testing.T, level string, code int, args ...string) (r report) {
	t.Helper()
	// A file and no pipe, because Wine's server would hold a pipe open.
	log, err := os.CreateTemp(s.dir, "log")
	require.NoError(t, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.scratch, append([]string{"test"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.checkout, log, log
	cmd.Env = append(slices.Clone(s.env), "SCRATCH_GUARD="+level, "SCRATCH_REPORT="+log.Name()+".json")
	ending := cmd.Run()
	output, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	r.output = string(output)
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%v\n%s", ending, output)
	data, err := os.ReadFile(log.Name() + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &r))
	require.Equal(t, level, r.Guard)
	return r
}

func (r report) sites() (sites []string) {
	for _, v := range r.Violations {
		sites = append(sites, fmt.Sprintf("%s %s:%d %s", v.Test, filepath.Base(v.File), v.Line, v.Op))
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// markedSites returns what the report must name, and the tests of those lines.
func markedSites() (sites, tests []string) {
	var test string
	for i, line := range strings.Split(coreTests, "\n") {
		if name := regexp.MustCompile(`^func (Test\w+)`).FindStringSubmatch(line); name != nil {
			test = name[1]
		} else if _, op, marked := strings.Cut(strings.TrimSpace(line), "// violation: "); marked {
			sites, tests = append(sites, fmt.Sprintf("%s core_test.go:%d %s", test, i+1, op)), append(tests, test)
		}
	}
	slices.Sort(sites)
	return sites, tests
}

func goTests(prefix string) []string {
	return []string{"--", "-count=1", "-vet=off", "-v=true", "-run=^" + prefix}
}

// startOutsider starts a process that is not the tests' own.
func startOutsider(t *testing.T) int {
	outsider := exec.Command(os.Args[0])
	outsider.Env = append(os.Environ(), waitVariable+"=1")
	input, err := outsider.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, outsider.Start())
	t.Cleanup(func() { _, _ = input.Close(), outsider.Wait() }) // it reports the kill
	return outsider.Process.Pid
}

func TestGo(t *testing.T) {
	s := newSetting(t)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	collector, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer func() { _ = collector.Close() }()
	const config = "test: {policy: standard, env: {PROFILE: '%s', SERVER: '%s', COLLECTOR: '%s', OUTSIDER: '%d'}}"
	s.write(t, "scratch.yaml", fmt.Sprintf(config, s.home, server.Addr(), collector.LocalAddr(), startOutsider(t)))

	clean := s.test(t, "hook", 0, goTests("TestClean")...)
	assert.Equal(t, 4, strings.Count(clean.output, "--- PASS: TestClean"), clean.output)
	assert.Contains(t, clean.output, "raw system calls")

	sites, tests := markedSites()
	blocked := s.test(t, "hook", 3, goTests("TestAccident")...)
	assert.Equal(t, sites, blocked.sites(), blocked.output)
	for _, test := range tests {
		// macOS does not say who holds a port, and a datagram to one that seems free is sent.
		if runtime.GOOS != "darwin" || test != "TestAccidentDatagram" {
			assert.NotContains(t, blocked.output, "happened "+test+".")
		}
	}
	for _, v := range blocked.Violations {
		if v.Test == "TestAccidentWrite" || v.Test == "TestAccidentOtherSpelling" {
			assert.Equal(t, "real home", v.Reason, v.Test)
		}
	}
	assert.NoFileExists(t, filepath.Join(s.home, "stray"))
	assert.FileExists(t, filepath.Join(s.home, "notes.txt"))

	unguarded := s.test(t, "env", 0, goTests("TestAccident")...)
	for _, test := range tests {
		assert.Contains(t, unguarded.output, "happened "+test+".")
	}
	assert.FileExists(t, filepath.Join(s.home, "stray"))
}

func TestPythonAndNode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows, only Go tests are hooked")
	}
	s := newSetting(t)
	s.write(t, "stray.py", "import tempfile\ntempfile.TemporaryFile()\nopen('../../stray.py', 'w')\n")
	s.write(t, "stray.js", "const fs = require('fs');\nfs.statSync('.');\nfs.writeFileSync('../../stray.js', '');\n")
	for script, run := range map[string]string{"stray.py": "/usr/bin/python3 -B", "stray.js": "node --test"} {
		s.write(t, "scratch.yaml", fmt.Sprintf("test: {suites: {s: {policy: standard, run: %s %s}}}", run, script))
		blocked := s.test(t, "hook", 3, "s")
		require.Len(t, blocked.Violations, 1, blocked.output)
		assert.Contains(t, blocked.sites()[0], " "+script+":3 write")
		assert.NoFileExists(t, filepath.Join(s.home, script))
		s.test(t, "env", 0, "s")
		assert.FileExists(t, filepath.Join(s.home, script))
	}
}
