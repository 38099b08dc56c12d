//go:build integration && linux

package safe

import (
	"fmt"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAShimForGoGetsItsVersionVariablesButTestsDoNot(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	const script = `#!/bin/sh
[ "$ASDF_GOLANG_VERSION$MISE_GO_VERSION$GOENV_VERSION" = 111 ] || { echo "the default version" >&2; exit 1; }
exec %q "$@"
`
	w.Write("~/shims/go", fmt.Sprintf(script, world.Need(t, "go")))
	w.Env["PATH"] = w.Path("~/shims") + ":" + w.Env["PATH"]
	w.Write("go.mod", "module example.com/probe\n\ngo 1.24\n")
	w.Write("probe_test.go", `package probe

import ("os"; "testing")

func TestVariable(t *testing.T) {
	if os.Getenv("ASDF_GOLANG_VERSION") != "" {
		t.Fatal("inherited")
	}
}
`)
	w.Scratch("test").Expect(4, "the default version")
	w.Env["ASDF_GOLANG_VERSION"], w.Env["MISE_GO_VERSION"], w.Env["GOENV_VERSION"] = "1", "1", "1"
	w.Scratch("test").Expect(0, "ok  \texample.com/probe")
}
