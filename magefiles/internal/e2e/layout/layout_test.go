// Package layout holds the repository to its architecture, and the test kit to its promises.
package layout

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRepositoryKeepsItsLayout(t *testing.T) {
	const repo = "../../../.."
	require.FileExists(t, repo+"/go.mod")
	found, files, err := faults(os.DirFS(repo))
	require.NoError(t, err)
	assert.Greater(t, files, 50, "the walk missed the sources")
	for _, fault := range found {
		t.Error(fault)
	}
}

func TestPlantedFiles(t *testing.T) {
	const process, printing = "starts a process", "prints below"
	for _, c := range []struct{ file, code, want string }{
		{"ports/a.go", `import _ "` + module + `/harness/guard"`, "wrong way"},
		{"harness/a_test.go", `import _ "` + module + `/platform"`, "wrong way"},
		{"platform/a.go", `import _ "` + module + `/magefiles/project"`, "wrong way"},
		{"platform/a.go", `import _ "` + module + `/ports"`, ""},
		{"harness/a.go", `import _ "github.com/magefile/mage/mg"`, "imports mage"},
		{"magefiles/a.go", `import _ "github.com/magefile/mage/mg"`, ""},
		{"magefiles/a.go", `import _ "` + module + `/testdata/world"`, "imports testdata"},
		{"magefiles/a_test.go", `import _ "` + module + `/testdata/world"`, ""},
		{"harness/a.go", `import "C"`, "cgo"},
		{"harness/internal/stack/app/a.go", `import _ "` + module + `/harness/internal/stack/layer"`, "wrong way"},
		{"harness/internal/stack/app/a.go", `import _ "` + module + `/harness/internal/stack/plan"`, ""},
		{"harness/internal/sandbox/a.go", `import _ "` + module + `/harness/internal/stack/plan"`, "wrong way"},
		{"harness/internal/sandbox/a.go", `import _ "` + module + `/harness/internal/event"`, ""},
		{"harness/internal/stack/suite/a.go", `import _ "` + module + `/harness"`, "wrong way"},
		{"cmd/a.go", ``, "outside the layers"},

		{"harness/a.go", `import "os/exec"; var _ = exec.Command("x")`, process},
		{"harness/commander/a.go", `import e "os/exec"; var run = e.CommandContext`, process},
		{"harness/a.go", `import . "os/exec"`, "dot import"},
		{"ports/a_windows.go", `import "os/exec"; var _ = new(exec.Cmd).Run()`, process},
		{"ports/a.go", `import "os"; var _ = os.StartProcess`, process},
		{"ports/a.go", `import "syscall"; var _ = syscall.ForkExec`, process},
		{"ports/a.go", `import "golang.org/x/sys/unix"; var _ = unix.Exec`, process},
		{
			"ports/a.go", `import "golang.org/x/sys/unix"; func f() { unix.RawSyscall(unix.SYS_EXECVE, 0, 0, 0) }`,
			process,
		},
		{"magefiles/a.go", `import "github.com/magefile/mage/sh"; var _ = sh.RunV("x")`, process},
		{"ports/a.go", `import "golang.org/x/sys/unix"; const trapped = unix.SYS_EXECVE`, ""},
		{"harness/a.go", `import "os/exec"; var _, _ = exec.LookPath("x")`, ""},
		{"harness/a_test.go", `import "os/exec"; var _ = exec.Command("x")`, ""},
		{"harness/command/a.go", `import "os/exec"; var _ = exec.Command("x")`, ""},

		{"harness/a.go", `import "fmt"; func f() { fmt.Println() }`, printing},
		{"harness/a.go", `import ("fmt"; "os"); func f() { fmt.Fprint(os.Stderr, 1) }`, printing},
		{"harness/command/a.go", `import "os"; func f() { os.Stdout.WriteString("") }`, printing},
		{"platform/a.go", `import "log"; func f() { log.Fatal() }`, printing},
		{"platform/a.go", `import "log/slog"; func f() { slog.Info("") }`, printing},
		{"ports/a.go", `func f() { println() }`, printing},
		{"ports/a.go", `import ("fmt"; "io"); func f(w io.Writer) { fmt.Fprint(w, 1) }`, ""},
		{"magefiles/a.go", `import "fmt"; func f() { fmt.Println() }`, ""},
	} {
		found, _, err := faults(fstest.MapFS{c.file: {Data: []byte("package p\n" + c.code)}})
		require.NoError(t, err)
		if c.want == "" {
			assert.Empty(t, found, "%s: %s", c.file, c.code)
		} else if assert.Len(t, found, 1, "%s: %s", c.file, c.code) {
			assert.Contains(t, found[0], c.want)
			assert.Contains(t, found[0], c.file)
		}
	}
}
