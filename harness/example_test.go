//go:build integration

package harness_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"testing"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/ready"
)

func TestMain(m *testing.M) {
	base, err := os.MkdirTemp("", "base")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(base)            //nolint:errcheck // only caches are left
	_ = os.Setenv("SCRATCH_BASE", base) // a valid name never fails
	m.Run()
}

var notes = harness.Spec{
	Name:     "notes",
	Repo:     "..",
	Build:    []string{"go", "build", "-o", "$SCRATCH_BUILD/", "./testdata/platform-server"},
	Run:      []string{"$SCRATCH_BUILD/platform-server", "--port", "$PORT", "--vault", "$SCRATCH_ROOT/vault"},
	Fixtures: map[string]string{"vault": "testdata/vaults/basic"},
	Homes:    map[string]string{"backups": harness.Scratch, "models": harness.Shared},
	Ready:    ready.HTTP("/healthz"),
	Paths:    "/api/paths",
}

func ExampleStart() {
	ctx := context.Background()
	app, err := harness.Start(ctx, notes)
	if err != nil {
		log.Fatal(err)
	}
	if reply, err := http.Post(app.BaseURL()+"/api/backups", "", nil); err == nil {
		reply.Body.Close()
		fmt.Println(reply.Status)
	}
	fmt.Println(app.Stop(ctx))
	// Output:
	// 201 Created
	// <nil>
}

func ExampleWith() {
	ctx := context.Background()
	err := harness.With(ctx, notes, func(app *harness.App) error {
		if err := os.WriteFile(app.Path("vault", "new.md"), []byte("# New"), 0o644); err != nil {
			return err
		}
		return app.Restart(ctx)
	})
	fmt.Println(harness.ExitCode(err))
	// Output: 0
}

func ExampleExec() {
	ctx := context.Background()
	db, err := harness.Find(ctx, harness.FindOptions{App: "db"}) // after `scratch up web -d`
	if err != nil {
		log.Fatal(err)
	}
	code, err := harness.Exec(ctx, harness.ExecOptions{App: db, Args: []string{"./migrate"}, Stdout: os.Stdout})
	fmt.Println(code, err)
}
