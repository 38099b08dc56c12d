//go:build integration && linux

package safe

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestPackagesOnTheCommandLineStartAtTheWorkingFolder(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	const test = "package p\n\nimport \"testing\"\n\nfunc TestP(*testing.T) {}\n"
	w.Write("scratch.yaml", "test: {lease: [./svc/a]}\n")
	w.Write("svc/go.mod", "module example.com/svc\n\ngo 1.22\n")
	w.Write("svc/a/p_test.go", test)
	w.Write("svc/b/p_test.go", test)
	in := func(dir string, args ...string) world.Result {
		return w.Do(world.Cmd{Dir: dir, Args: append([]string{"scratch", "test", "--"}, args...)})
	}
	in("svc/a", ".").Expect(0, "example.com/svc/a").Lacks("example.com/svc/b")
	in("svc/a").Expect(0, "example.com/svc/a", "example.com/svc/b")
	in(".").Expect(2, "there is no go.mod in", "test.modules")

	w.Write("svc/scratch.yaml", "")
	in("svc/a").Expect(0, "example.com/svc/a", "example.com/svc/b")
}
