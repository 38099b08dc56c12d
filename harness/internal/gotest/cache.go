package gotest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
)

// With -exec, go does not ask a test binary for its test log, the list of files that the tests used. But it still
// caches a pass if it finds one. So the wrapper asks for the log, and decides whether go finds it.
const testLog = "testlog.txt"

// cacheKey returns a hash of all that a cached pass depends on and that go cannot see. It goes into the words of
// -exec, which are part of go's own key.
func (p plan) cacheKey() (string, error) {
	build, err := buildID()
	if err != nil {
		return "", fmt.Errorf("identify this program: %w", err)
	}
	p.Cell.Status.Why, p.Keep = "", "" // they cannot change a result
	// The root has another name in every run. Quoting keeps the bytes that are not UTF-8, which JSON would lose.
	encoded, err := json.Marshal(policy.MapStrings(p, func(text string) string {
		return strconv.Quote(strings.ReplaceAll(text, p.Cell.Root, ""))
	}))
	sum := sha256.Sum256(append([]byte(build), encoded...))
	return hex.EncodeToString(sum[:16]), err
}

// buildID identifies this binary. The linker leaves an id near its start, which saves hashing all of it.
func buildID() (string, error) {
	self, err := reexec.Self()
	if err != nil {
		return "", err
	}
	f, err := os.Open(self)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	head := make([]byte, 32<<10)
	n, _ := io.ReadFull(f, head)
	const idSize = 83 // four hashes and three slashes
	for _, mark := range []string{"\x04\x00\x00\x00Go\x00\x00", "\xff Go build ID: \""} {
		_, id, found := bytes.Cut(head[:n], []byte(mark))
		if found && len(id) > idSize && bytes.Count(id[:idSize], []byte("/")) == 3 {
			return fmt.Sprint(info.Size(), string(id[:idSize])), nil
		}
	}
	return fspath.Digest(f.Name()), nil
}

// testInputs joins the test logs of one package's passes.
type testInputs struct {
	lines bytes.Buffer
	// uncacheable is set once the package has depended on something that go cannot check.
	uncacheable bool
}

// hasUnrecordedInputs reports whether tests may use something that go cannot check, and the guard would not tell.
func (p *plan) hasUnrecordedInputs() bool {
	allowed := p.Cell.Policy
	reachesOut := allowed.EnforcesStandard() ||
		len(allowed.Programs)+len(allowed.Grant.Connect)+len(allowed.Grant.Signal) > 0
	return !p.Cell.Status.Can().RecordFiles && (p.ReadsBeyondModule || reachesOut)
}

// add takes the log of one pass, and the files that the guard saw in use, also by child processes and C code.
func (in *testInputs) add(data []byte, touched map[string]bool, moduleDir string) {
	in.uncacheable = in.uncacheable || !bytes.HasSuffix(data, []byte("\n"))
	for line := range bytes.Lines(data) {
		// go would compare variables with its own environment. The cache key already covers the test's.
		if !bytes.HasPrefix(line, []byte("getenv ")) && line[0] != '#' {
			in.lines.Write(line)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(touched)) {
		switch {
		case !fspath.Within(path, moduleDir) || strings.Contains(path, "\n"):
			in.uncacheable = true
		case touched[path]:
			in.lines.WriteString("open " + path + "\n")
		default:
			in.lines.WriteString("stat " + path + "\n")
		}
	}
}

// dependOn makes go reuse the result only while a file outside the module keeps its size and time, or stays missing.
// Of such a path go checks only a chdir, so no relative path may follow.
func (in *testInputs) dependOn(file string) { in.lines.WriteString("chdir " + file + "\n") }

// write leaves go a log only if the result may be reused.
func (in *testInputs) write(log string) error {
	if err := os.RemoveAll(log); err != nil || in.uncacheable {
		return err
	}
	return os.WriteFile(log, append([]byte("# test log\n"), in.lines.Bytes()...), 0o600)
}
