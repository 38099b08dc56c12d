//go:build integration && linux

package apps

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestASuiteThatYAMLWouldChangeIsRefusedBeforeTheBoot(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Files(map[string]string{"log": "ERROR\n", "a.sh": "#!/bin/sh\necho $HOME\n", "b.sh": "#!/bin/sh\nexit 1\n"})
		for value, cause := range map[string]string{
			"! grep -q ERROR log":          "leading ! for a tag",
			">\n      echo a\n      false": "looks like a second command",
			"[echo a, echo b]":             "is not a program",
			"[./a.sh, ./b.sh]":             "./b.sh would never run",
		} {
			app(w, "run: testapp", "suite: "+value)
			w.Scratch("run", "web").Expect(2, "scratch.yaml:4", cause).Lacks("boot")
			w.Scratch("doctor").Expect(2, cause)
		}
	})
}

func TestAScriptMayTakeAScriptAsItsArgument(t *testing.T) {
	const notice = "this list is one command"
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("b.sh", "#!/bin/sh\necho b ran\n")
		w.Write("library", `"$1"`)
		app(w, "run: testapp", "suite: [./a.sh, ./b.sh]")
		for _, body := range []string{`exec "$@"`, `"${1}"`, "for each; do $each; done", ". ./library"} {
			w.Write("a.sh", "#!/bin/sh\n"+body+"\n")
			w.Scratch("run", "web").Expect(0, "b ran", notice)
		}
		w.Scratch("doctor").Expect(0, notice)
		app(w, "run: testapp", "suite: ./a.sh ./b.sh")
		w.Scratch("run", "web").Expect(0, "b ran").Lacks(notice)
	})
}
