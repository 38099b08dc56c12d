package safetest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// With -exec, go does not ask a binary for its test log, but it still caches a
// pass if it finds one. So the wrapper asks, and decides what go finds.
const testLog = "testlog.txt"

// cacheKey stands in the words of -exec for all that a pass depends on and go
// cannot see. The root's name differs with every run, and is left out.
func (g *goRunner) cacheKey() (string, error) {
	build, err := ownBuild()
	if err != nil {
		return "", fmt.Errorf("identify this program: %w", err)
	}
	p := g.plan
	p.Status.Why, p.KeepPassed, p.KeepFailed = "", false, false
	sum := sha256.Sum256([]byte(build + strings.ReplaceAll(fmt.Sprintf("%#v", p), p.Root, "")))
	return hex.EncodeToString(sum[:16]), nil
}

// ownBuild identifies this binary, by the hash that the linker left near its start if there is one.
func ownBuild() (string, error) {
	f, err := openSelf()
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
		if _, id, found := bytes.Cut(head[:n], []byte(mark)); found && len(id) > idSize && bytes.Count(id[:idSize], []byte("/")) == 3 {
			return fmt.Sprint(info.Size(), string(id[:idSize])), nil
		}
	}
	return fspath.Digest(f.Name()), nil
}

// testInputs joins the test logs of one package's runs.
type testInputs struct {
	lines bytes.Buffer
	// unseen is set once the package has depended on something that go cannot check.
	unseen bool
}

// blind reports whether a run that has no monitor could use such a thing unnoticed.
func blind(p *plan) bool {
	grants := p.Policy.Grant
	return p.Status.Level != guard.Kernel && (p.Widened || len(p.Policy.Programs)+len(grants.Connect)+len(grants.Signal) > 0)
}

// add takes one run's log, and what the guard saw, which includes children and C code.
func (in *testInputs) add(log string, touched map[string]bool, moduleDir string) {
	data, err := os.ReadFile(log)
	in.unseen = in.unseen || err != nil || !bytes.HasSuffix(data, []byte("\n"))
	for line := range bytes.Lines(data) {
		// go would check these against its own environment; the key covers the test's.
		if !bytes.HasPrefix(line, []byte("getenv ")) && line[0] != '#' {
			in.lines.Write(line)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(touched)) {
		switch {
		case !fspath.Within(path, moduleDir) || strings.Contains(path, "\n"):
			in.unseen = true
		case touched[path]:
			in.lines.WriteString("open " + path + "\n")
		default:
			in.lines.WriteString("stat " + path + "\n")
		}
	}
}

// write leaves go a log only if the pass may be reused.
func (in *testInputs) write(log string) error {
	if err := os.RemoveAll(log); err != nil || in.unseen {
		return err
	}
	return os.WriteFile(log, append([]byte("# test log\n"), in.lines.Bytes()...), 0o600)
}
