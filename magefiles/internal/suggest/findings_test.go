//go:build unix

package suggest_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/suggest"
)

func learned(t require.TestingT, file string, violations []guard.Violation) string {
	section := func(guard.Violation) []string { return []string{"test"} }
	return suggest.New(parse(t, file), suggest.Findings{Section: section, Learned: violations}).Block()
}

func read(entry, reason string) guard.Violation {
	return guard.Violation{Reason: reason, Fix: guard.Fix{Allow: guard.Rules{Read: []string{entry}}}}
}

func program(name string) guard.Violation {
	rule := guard.Program{Name: name, Run: []string{name, "<rest>"}, AnyChildren: true, Pass: []string{"*"}}
	return guard.Violation{Fix: guard.Fix{Program: &rule}}
}

func TestABigRunGetsAShortBlock(t *testing.T) {
	violations := []guard.Violation{program("git")}
	for i := range 200 {
		golden := guard.Rules{Write: []string{fmt.Sprintf("./testdata/case%d.golden", i)}}
		violations = append(violations, program(fmt.Sprint("tool", i)), guard.Violation{Fix: guard.Fix{Ignore: golden}},
			read(fmt.Sprintf("/opt/data/%d/file%d", i%20, i), guard.ReasonOutside))
	}
	assert.Equal(t, `test:
  programs:
    git: {run: "git log"}
    git-2: {run: git <rest>, children: any, pass: ["*"]}  # new
    any: {run: <program> <rest>, children: any, pass: ["*"]}  # new
  allow:
    read: [/opt/data]  # new
  ignore:
    write: ["./testdata/*.golden"]  # new
`, learned(t, "test: {programs: {git: {run: git log}}}", violations))
}

func TestCommonFoldersCoverEveryReadAndNothingPrivate(t *testing.T) {
	const home, checkout = "/home/dev", "/home/dev/src/app"
	absolute := func(entry string) string {
		if entry = strings.Replace(entry, "~", home, 1); filepath.IsAbs(entry) {
			return entry
		}
		return filepath.Join(checkout, "a/b", entry)
	}
	entry := rapid.StringMatching(`(\.|\.\.|\.\./\.\.|/etc|/opt|/home/other|/home/more|~/bin)(/[a-c]{1,20}){1,3}`)
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOfN(entry, 1, 80).Draw(t, "entries")
		var violations []guard.Violation
		for _, entry := range entries {
			reason := map[bool]string{true: guard.ReasonHome, false: guard.ReasonOutside}[entry[0] == '~']
			violations = append(violations, read(entry, reason))
		}
		block := learned(t, "", violations)
		for line := range strings.Lines(block) {
			require.LessOrEqual(t, len(line), 121)
		}
		p := guard.Policy{Test: true, Homes: []string{home}}
		for _, item := range parse(t, block).Pairs[0].Value.Pairs[0].Value.Pairs[0].Value.Items {
			p.Grant.Read = append(p.Grant.Read, absolute(item.Value))
		}
		for _, entry := range entries {
			require.Zero(t, p.File(guard.FileAccess{Op: guard.Read, Path: absolute(entry)}).Errno, entry)
		}
		for _, private := range []string{home + "/bin/key", home + "/src/key", home + "/key", "/proc/1/environ"} {
			require.NotZero(t, p.File(guard.FileAccess{Op: guard.Read, Path: private}).Errno, block)
		}
	})
}
