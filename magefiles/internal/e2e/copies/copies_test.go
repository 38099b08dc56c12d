//go:build integration && linux

// Package copies checks that a program which imports the library cannot break the copies of itself that the library
// starts, or make a run pass by mistake.
package copies

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const echoTest = `package app

import (
	"os/exec"
	"testing"
)

func TestEcho(t *testing.T) {
	if out, err := exec.Command("echo", "hello").CombinedOutput(); string(out) != "hello\n" {
		t.Logf("echo gave %q, %v", out, err)
	} else {
		t.Log("echo was clean")
	}
}
`

// each builds the importer with a shared library that only LD_LIBRARY_PATH finds.
func each(t *testing.T, test func(t *testing.T, w *world.World, importer string)) {
	t.Parallel()
	gcc := world.Need(t, "gcc")
	dir := world.Cached(t, fmt.Sprintf("importer-%.4x", sha256.Sum256([]byte(world.Repo()))), func(dir string) error {
		link := "-linkmode=external -extldflags '-Wl,--no-as-needed -L" + dir + " -lneeded'"
		return errors.Join(
			world.Host(dir, nil, gcc, "-shared", "-o", "libneeded.so", "-x", "c", os.DevNull),
			world.Host("testdata/importer", nil, "go", "build", "-buildvcs=false", "-ldflags="+link, "-o", dir, "."),
		)
	})
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Run(dir+"/importer", "app").Expect(127, "libneeded.so")
		w.Env["LD_LIBRARY_PATH"] = dir
		w.Files(map[string]string{
			"go.mod": "module example.com/app\n\ngo 1.26\n", "app_test.go": echoTest,
			"app.sh": "echo up; exec sleep 3600\n",
		})
		test(t, w, dir+"/importer")
		w.AssertNothingLeft()
	})
}

func TestAnInitThatPrintsOrNeedsAHomeChangesNoResult(t *testing.T) {
	each(t, func(t *testing.T, w *world.World, importer string) {
		for verb, success := range map[string]string{"app": "the suite ran", "test": "echo was clean"} {
			r := w.Run(importer, verb).Expect(0, success)
			assert.Equal(t, 2, strings.Count(r.Output(), "noise on"), "only the program itself may be heard\n%s", r)
		}

		stray := w.Path("~/stray")
		w.Write("app.sh", "echo x > "+stray+"; echo up; exec sleep ${1:-3600}\n")
		w.Run(importer, "app").Expect(3, stray)
		assert.NoFileExists(t, stray)
		w.Run("sh", "app.sh", "0").Expect(0)
		assert.FileExists(t, stray)
	})
}

func TestAnInitThatExitsInACopyFailsTheRunWithItsOutput(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World, importer string) {
		for _, c := range []struct {
			verb, exitIn, role string
			code               int
		}{
			{"app", "role=supervisor", "supervisor", 4},
			{"test", "role=test", "wrapper of a test binary", 4},
			{"test", "programs/echo", "shim of a program", 1},
			{"test", "role=janitor", "janitor", 4},
		} {
			env := []string{"PATH=" + w.Env["PATH"] + ":/exit-in/" + c.exitIn}
			w.Do(world.Cmd{Args: []string{importer, c.verb}, Env: env}).
				Expect(c.code, "before it could act as the "+c.role, "leaving early")
		}
	})
}
