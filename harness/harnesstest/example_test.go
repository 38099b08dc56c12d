package harnesstest_test

import (
	"net/http"
	"testing"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/harnesstest"
	"github.com/scratchkit/scratchkit/harness/ready"
)

func ExampleStart() {
	_ = func(t *testing.T) { // a test
		app := harnesstest.Start(t, harness.Spec{
			Name:  "notes",
			Run:   []string{"./notes", "--port", "$PORT"},
			Ready: ready.HTTP("/healthz"),
		})
		reply, err := http.Get(app.BaseURL() + "/notes")
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
	}
}
