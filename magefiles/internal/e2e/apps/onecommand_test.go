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
			">\n      echo a\n      false": "YAML joins the line",
			"[echo a, echo b]":             "is not a program",
			"[./a.sh, ./b.sh]":             "./b.sh may never run",
		} {
			app(w, "run: testapp", "suite: "+value)
			w.Scratch("run", "web").Expect(2, "scratch.yaml:4", cause).Lacks("boot")
			w.Scratch("doctor").Expect(2, cause)
		}
	})
}
