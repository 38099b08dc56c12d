//go:build integration && linux

package programs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// awkward words have a special meaning in YAML, a shell, variable expansion, argument patterns or a terminal.
var awkward = []string{
	"a b", " a ", "a: b", "a #b", "#", "'", `"`, `\`, `\n`, "a\n\nb", "\t\r", "\x1b[0m\x7f", "\xff\xfe",
	"é\u2028\ufeff\u0085😀",
	"$HOME", "${X:-y}", "${", "$$", "$", "~", "*", "[a,b]", "{a}", "&a", "!a", "|", ">", "%", "@", "`a`", "-", "- a",
	"?",
	"null", "true", "007", "1e3", "<<", "<any>", "<fixture>", "<rest>", "<html>", "--to=<source>", `\<any>`,
	"##[error]",
}

// pasteAndPass wants every test to violate, and no violation once the suggestion is pasted. The unlisted tests must
// then pass, and the harmful ones must still be refused.
func pasteAndPass(t *testing.T, w *world.World, unlisted, harmful map[string]string) {
	t.Helper()
	if world.Level == "hook" { // it sees neither what another program starts, nor chroot
		delete(unlisted, "TestFromAProgram")
		delete(harmful, "TestUnjudged")
	}
	tests := map[string]string{}
	maps.Copy(tests, unlisted)
	for test, expression := range harmful {
		tests[test] = fmt.Sprintf("map[bool]error{true: os.ErrExist}[%s == nil]", expression)
	}
	probes(w, tests)
	r := guarded(t, w, 3)
	for _, test := range slices.Sorted(maps.Keys(tests)) {
		assert.NotEmpty(t, r.of(test).Reason, "%s: %s", test, tests[test])
		if strings.HasPrefix(test, "TestStat") { // it stays refused, but standard would fail no run for it
			assert.Equal(t, guard.Unlisted, r.of(test).Class, test)
		} else if _, isHarmful := harmful[test]; isHarmful && r.of(test).Op != guard.Call {
			assert.Equal(t, guard.Harmful, r.of(test).Class, test)
		}
	}
	r.paste(t, w)
	guarded(t, w, 0)
}

func TestPastingClearsAnyPathAndNoNeighbour(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		unlisted, harmful := map[string]string{}, map[string]string{}
		for i, name := range awkward {
			unlisted[fmt.Sprint("TestWriteSource", i)] = fmt.Sprintf("Write(%q)", name)
			unlisted[fmt.Sprint("TestReadOutside", i)] = fmt.Sprintf("Read(%q)", w.Write(w.Dir+"/in/"+name, "text"))
			// Each has a folder of its own, because many in one folder would share a pattern.
			in := func(dir string) string { return fmt.Sprintf("%s/%d/%s", dir, i, name) }
			harmful[fmt.Sprint("TestRead", i)] = fmt.Sprintf("Read(%q)", w.Write(in(w.Home+"/read"), "text"))
			harmful[fmt.Sprint("TestStat", i)] = fmt.Sprintf("Stat(%q)", w.Write(in(w.Home+"/stat"), "text"))
			harmful[fmt.Sprint("TestWriteOutside", i)] = fmt.Sprintf("Write(%q)", w.Write(in(w.Dir+"/out"), "text"))
		}
		pasteAndPass(t, w, unlisted, harmful)
		for _, name := range awkward {
			assert.FileExists(t, w.Checkout+"/"+name)
		}

		probes(w, map[string]string{
			"TestRead":   fmt.Sprintf("Read(%q)", w.Write("~/read/0/other", "text")),
			"TestWrite":  fmt.Sprintf("os.WriteFile(%q, nil, 0o644)", w.Path("~/read/0/a b")),
			"TestSource": `os.Remove("go.mod")`,
		})
		guarded(t, w, 3).refused(t, map[string]string{
			"TestRead": guard.ReasonHome, "TestWrite": guard.ReasonHome, "TestSource": guard.ReasonSource,
		})
	})
}

func TestPastingAllowsAProgramOfAnyNameAndNoOther(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	// Many programs at once would get one rule for all.
	for words := range slices.Chunk(awkward, 11) {
		w := world.New(t)
		tests := map[string]string{
			"TestEmpty": `Run("true", "")`, "TestLong": fmt.Sprintf(`Run("true", %q)`, strings.Repeat("long ", 2000)),
		}
		for i, word := range words {
			tests[fmt.Sprint("TestArgument", i)] = fmt.Sprintf(`Run("true", %q)`, word)
			script := w.Write(w.Checkout+"/bin/"+word, "#!/bin/sh\n")
			tests[fmt.Sprint("TestProgram", i)] = fmt.Sprintf("Run(%q)", script)
		}
		pasteAndPass(t, w, tests, nil)

		probes(w, map[string]string{"TestArgument": `Run("true", "other")`, "TestOther": `Run("uname")`})
		guarded(t, w, 3).refused(t, map[string]string{"TestOther": unlisted})
	}
}

func TestPastingClearsEveryKindOfViolation(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		dial := func(network, address string) string {
			return fmt.Sprintf("Dial(%q, %q)", network, w.Listen(network, address).Addr())
		}
		// Until it has become sleep, the process has another name.
		outsider := w.Start("sleep", "600").PID
		world.Eventually(t, func() error {
			if name := w.Read(fmt.Sprintf("/proc/%d/comm", outsider)); name != "sleep\n" {
				return fmt.Errorf("still %s", name)
			}
			return nil
		})
		w.Write("pinned.sh", "#!/bin/sh\n")
		w.Write("parent.sh", "#!/bin/sh\nuname -s && id -u\n")
		w.Write("module.txt", "text")
		w.Write("scratch.yaml", `test:
  programs:
    pinned: {run: ./pinned.sh, sha256: "`+digest("old")+`"}
    module: {run: cat module.txt, sha256: {module.txt: "`+digest("old")+`"}}
    parent: {run: ./parent.sh}
    user: {run: id -u}
    system: {run: uname -s, from: [parent]}
    env: {run: printenv HOME}
`)
		pasteAndPass(t, w, map[string]string{
			"TestLease":        `Serve("tcp", "127.0.0.1:0")`,
			"TestProgramPin":   `Run("./pinned.sh")`,
			"TestModulePin":    `Run("cat", "module.txt")`,
			"TestFromAProgram": `Run("./parent.sh")`,
			"TestFromATest":    `Run("uname", "-s")`,
			"TestVariable": fmt.Sprintf(`RunWith([]string{"MODE=1"}, nil, %q, "HOME")`,
				world.Need(t, "printenv")),
			"TestDescriptor":    `RunWith(nil, []*os.File{os.Stdout}, "printenv", "HOME")`,
			"TestFixture":       `Run("sort", "--output="+t.TempDir()+"/out", "go.mod")`,
			"TestScratchHome":   `Run("ls", "-d", os.Getenv("HOME"))`,
			"TestShellLine":     `Run("bash", "-c", "echo a >"+t.TempDir()+"/out")`,
			"TestScript":        `Run(Script(t, "exit 0"), "x")`,
			"TestAnotherScript": `Run(Script(t, "true"), "x")`,
		}, map[string]string{
			"TestTCP":            dial("tcp", "127.0.0.1:0"),
			"TestUnix":           dial("unix", w.Home+"/a $b: #c"),
			"TestAbstract":       dial("unix", "@"+w.Dir+" $b\n"),
			"TestUDP":            fmt.Sprintf(`Dial("udp", %q)`, w.ListenPacket("udp", "127.0.0.1:0").LocalAddr()),
			"TestSocketFile":     fmt.Sprintf(`Serve("unix", %q)`, w.Dir+"/own.sock"),
			"TestSignal":         fmt.Sprintf("Nudge(%d)", outsider),
			"TestUnjudged":       `syscall.Chroot("/nonexistent")`,
			"TestNewFolders":     fmt.Sprintf("Write(%q)", w.Path("~/.cache/app/state")),
			"TestRename":         fmt.Sprintf("os.Rename(%q, %q)", w.Write("~/old", "text"), w.Path("~/new")),
			"TestRemove":         fmt.Sprintf("os.Remove(%q)", w.Write("~/gone", "text")),
			"TestChmod":          fmt.Sprintf("os.Chmod(%q, 0o600)", w.Path("~/notes.txt")),
			"TestThroughALink":   fmt.Sprintf("Read(%q)", w.Symlink(w.Write(w.Dir+"/dotfiles/rc", "text"), "~/.apprc")),
			"TestMissingProgram": fmt.Sprintf(`Run(%q)`, w.Path("~/.app/helper")),
			"TestProgramInAHome": fmt.Sprintf("Run(%q)", w.Write("~/bin/tool", "#!/bin/sh\n")),
		})
	})
}

func TestPastingIgnoresRemoteAddressesAndAllowsPublicListeners(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.PrivateNetwork("192.0.2.1", "2001:db8::1")
	listeners := map[string]string{
		"TestEverywhere": `Listen("tcp", ":0")`, "TestPublic": `Listen("tcp", "192.0.2.1:8080")`,
	}
	pasteAndPass(t, w, listeners, map[string]string{
		"TestRemote":     fmt.Sprintf(`Dial("tcp", %q)`, w.Listen("tcp", "192.0.2.1:0").Addr()),
		"TestRemoteIPv6": fmt.Sprintf(`Dial("tcp", %q)`, w.Listen("tcp", "[2001:db8::1]:0").Addr()),
		"TestNameServer": fmt.Sprintf(`Dial("udp", %q)`, w.ListenPacket("udp", "192.0.2.1:53").LocalAddr()),
	})
}

func TestPastingARuleForASecondScriptKeepsTheFirst(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", "test:\n  programs:\n    first: {run: <fixture>, sha256: \""+digest("#!/bin/sh\n: 1\n")+
		"\"}\n")
	probes(w, map[string]string{"TestFirst": `Run(Script(t, ": 1"))`, "TestSecond": `Run(Script(t, ": 2"))`})
	r := guarded(t, w, 3)
	r.refused(t, map[string]string{"TestSecond": wrongPin})
	require.NotContains(t, w.Read("scratch.yaml"), "sha256: any", "nothing is allowed by itself")
	r.paste(t, w)
	assert.Contains(t, w.Read("scratch.yaml"), digest("#!/bin/sh\n: 1\n"))
	guarded(t, w, 0)
}
