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

// pasteAndPass wants every test to violate, and to pass once the suggestion is pasted.
func pasteAndPass(t *testing.T, w *world.World, tests map[string]string) {
	t.Helper()
	probes(w, tests)
	r := guarded(t, w, 3)
	for _, test := range slices.Sorted(maps.Keys(tests)) {
		assert.NotEmpty(t, r.of(test).Reason, "%s: %s", test, tests[test])
	}
	r.paste(t, w)
	guarded(t, w, 0)
}

func TestPastingAllowsAnyPathAndNoNeighbour(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		tests := map[string]string{}
		for i, name := range awkward {
			tests[fmt.Sprint("TestRead", i)] = fmt.Sprintf("Read(%q)", w.Write(w.Home+"/read/"+name, "text"))
			tests[fmt.Sprint("TestStat", i)] = fmt.Sprintf("Stat(%q)", w.Write(w.Home+"/stat/"+name, "text"))
			tests[fmt.Sprint("TestWriteOutside", i)] = fmt.Sprintf("Write(%q)", w.Mkdir(w.Dir+"/out")+"/"+name)
			tests[fmt.Sprint("TestWriteSource", i)] = fmt.Sprintf("Write(%q)", name)
		}
		pasteAndPass(t, w, tests)
		for _, name := range awkward {
			assert.FileExists(t, w.Checkout+"/"+name)
		}

		probes(w, map[string]string{
			"TestRead":  fmt.Sprintf("Read(%q)", w.Write("~/read/other", "text")),
			"TestWrite": fmt.Sprintf("os.WriteFile(%q, nil, 0o644)", w.Path("~/read/a b")),
		})
		guarded(t, w, 3).refused(t, map[string]string{"TestRead": "real home", "TestWrite": "real home"})
	})
}

func TestPastingAllowsAnyArgumentAndNoOther(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	tests := map[string]string{
		"TestEmpty": `Run("true", "")`, "TestLong": fmt.Sprintf(`Run("true", %q)`, strings.Repeat("long ", 2000)),
	}
	for i, word := range awkward {
		tests[fmt.Sprint("TestArgument", i)] = fmt.Sprintf(`Run("true", %q)`, word)
		tests[fmt.Sprint("TestProgram", i)] = fmt.Sprintf("Run(%q)", w.Write(w.Checkout+"/bin/"+word, "#!/bin/sh\n"))
	}
	pasteAndPass(t, w, tests)

	probes(w, map[string]string{"TestOther": `Run("true", "other")`})
	guarded(t, w, 3).refused(t, map[string]string{"TestOther": wrongArgs})
}

func TestPastingAllowsEveryKindOfViolation(t *testing.T) {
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
			"TestTCP":          dial("tcp", "127.0.0.1:0"),
			"TestUnix":         dial("unix", w.Home+"/a $b: #c"),
			"TestAbstract":     dial("unix", "@"+w.Dir+" $b\n"),
			"TestUDP":          fmt.Sprintf(`Dial("udp", %q)`, w.ListenPacket("udp", "127.0.0.1:0").LocalAddr()),
			"TestLease":        `Serve("tcp", "127.0.0.1:0")`,
			"TestSocketFile":   fmt.Sprintf(`Serve("unix", %q)`, w.Dir+"/own.sock"),
			"TestSignal":       fmt.Sprintf("Nudge(%d)", outsider),
			"TestUnjudged":     `func() error { syscall.Chroot("/nonexistent"); return nil }()`,
			"TestNewFolders":   fmt.Sprintf("Write(%q)", w.Path("~/.cache/app/state")),
			"TestRename":       fmt.Sprintf("os.Rename(%q, %q)", w.Write("~/old", "text"), w.Path("~/new")),
			"TestRemove":       fmt.Sprintf("os.Remove(%q)", w.Write("~/gone", "text")),
			"TestChmod":        fmt.Sprintf("os.Chmod(%q, 0o600)", w.Path("~/notes.txt")),
			"TestThroughALink": fmt.Sprintf("Read(%q)", w.Symlink(w.Write(w.Dir+"/dotfiles/rc", "text"), "~/.apprc")),
			"TestProgramPin":   `Run("./pinned.sh")`,
			"TestModulePin":    `Run("cat", "module.txt")`,
			"TestFromAProgram": `Run("./parent.sh")`,
			"TestFromATest":    `Run("uname", "-s")`,
			"TestVariable": fmt.Sprintf(`RunWith([]string{"MODE=1"}, nil, %q, "HOME")`,
				world.Need(t, "printenv")),
			"TestDescriptor":     `RunWith(nil, []*os.File{os.Stdout}, "printenv", "HOME")`,
			"TestFixture":        `Run("sort", "--output="+t.TempDir()+"/out", "go.mod")`,
			"TestScratchHome":    `Run("ls", "-d", os.Getenv("HOME"))`,
			"TestShellLine":      `Run("bash", "-c", "echo a >"+t.TempDir()+"/out")`,
			"TestScript":         `Run(Script(t, "exit 0"), "x")`,
			"TestAnotherScript":  `Run(Script(t, "true"), "x")`,
			"TestMissingProgram": fmt.Sprintf(`func() error { Run(%q); return nil }()`, w.Path("~/.app/helper")),
			"TestProgramInAHome": fmt.Sprintf("Run(%q)", w.Write("~/bin/tool", "#!/bin/sh\n")),
		})
	})
}

func TestPastingAllowsRemoteAndPublicAddresses(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.PrivateNetwork("192.0.2.1", "2001:db8::1")
	pasteAndPass(t, w, map[string]string{
		"TestRemote":     fmt.Sprintf(`Dial("tcp", %q)`, w.Listen("tcp", "192.0.2.1:0").Addr()),
		"TestRemoteIPv6": fmt.Sprintf(`Dial("tcp", %q)`, w.Listen("tcp", "[2001:db8::1]:0").Addr()),
		"TestNameServer": fmt.Sprintf(`Dial("udp", %q)`, w.ListenPacket("udp", "192.0.2.1:53").LocalAddr()),
		"TestEverywhere": `Listen("tcp", ":0")`,
		"TestPublic":     `Listen("tcp", "192.0.2.1:8080")`,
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
	require.NotContains(t, w.Read("scratch.yaml"), digest("#!/bin/sh\n: 2\n"), "nothing is allowed by itself")
	r.paste(t, w)
	guarded(t, w, 0)
}
