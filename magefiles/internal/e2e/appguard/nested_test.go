//go:build integration && linux

package appguard_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const nestedTests = `package nested

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/harnesstest"
)

func start(t *testing.T) *harness.App {
	return harnesstest.Start(t, harness.Spec{Name: "web", Run: []string{"puppet", "serve"}, Paths: "/api/paths"})
}

func write(t *testing.T, app *harness.App, path string) string {
	reply, err := http.PostForm(app.BaseURL()+"/do", url.Values{"verb": {"write"}, "arg": {path}})
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return string(text)
}

func TestTidy(t *testing.T) {
	app := start(t)
	if !strings.HasPrefix(app.Root(), os.Getenv("SCRATCH_ROOT")+"/") {
		t.Fatal("the root is outside the fixture root:", app.Root())
	}
	if err := app.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	if text := write(t, app, app.Path("note")); text != "write: ok\n" {
		t.Fatal(text)
	}
}

func TestStray(t *testing.T) { write(t, start(t), %q) }
`

func TestHarnessWorksInsideASafeTestAndTheOuterGuardHolds(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	puppet(t)
	w.RequireToolkit()
	stray := w.Path("~/stray")
	w.Write("nested/nested_test.go", fmt.Sprintf(nestedTests, stray))
	const (
		head  = "guard: kernel\ntest:\n  packages: [./nested]\n"
		lease = "  lease: [./nested]\n"
		rule  = "  programs:\n    web: {run: puppet serve, pass: [\"*\"]}\n"
	)
	test := func(config, name string) world.Result {
		w.Write("scratch.yaml", config)
		return w.Scratch("test", "--", "-v", "-count=1", "-run", name)
	}

	test(head+lease+rule, "TestTidy").Expect(0, "--- PASS: TestTidy", "guard: kernel")
	test(head+lease+rule, "TestStray").Expect(3, "write "+stray+"  (real home)")
	assert.NoFileExists(t, stray)
	test(head+lease, "TestTidy").Expect(3, "puppet serve")
	test(head+rule, "TestTidy").Expect(3, "no network lease")
	w.AssertNothingLeft()
}
