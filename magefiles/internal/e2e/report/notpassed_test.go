//go:build integration && linux

package report

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAVariableThatAHelperPackageOrASuiteAskedForIsNamed(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Env["TEST_DATABASE_URL"] = "postgres://localhost/dev"
	w.Files(map[string]string{
		"go.mod":       "module example.com/app\n\ngo 1.24\n",
		"scratch.yaml": "apps:\n  idle: {kind: worker, run: sleep 600, suite: go test ./store}\n",
		"testdb/db.go": "package testdb\n\nimport \"os\"\n\nvar URL = os.Getenv(\"TEST_DATABASE_URL\")\n",
		"store/store_test.go": `package store

import (
	"testing"

	"example.com/app/testdb"
)

func TestStore(t *testing.T) {
	if testdb.URL == "" {
		t.Skip()
	}
	t.Fatal("the store is broken")
}
`,
	})
	w.Run("go", "test", "./store").Expect(1, "the store is broken")
	w.Scratch("test").Expect(0, "TEST_DATABASE_URL")
	w.Scratch("run", "idle").Expect(0, "TEST_DATABASE_URL")
}
