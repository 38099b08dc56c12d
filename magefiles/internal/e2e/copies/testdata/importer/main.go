// Importer uses the library beside a package with a troublesome init function. Its argument is app or test.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/harness/safetest"
	_ "github.com/scratchkit/scratchkit/magefiles/internal/e2e/copies/testdata/importer/noisy"
)

func main() {
	var err error
	if os.Args[1] == "app" {
		err = harness.Run(context.Background(), harness.Spec{
			Name: "app", Run: []string{"sh", "app.sh"}, Ready: ready.Log("up"),
			Suite: []string{"echo", "the suite ran"},
		}, harness.SuiteOptions{Stdout: os.Stdout})
	} else {
		err = safetest.Run(context.Background(), safetest.Spec{
			Args: []string{"-vet=off", "-count=1", "-v"}, Stdout: os.Stdout, Stderr: os.Stderr,
			Pass: []string{"LD_LIBRARY_PATH"}, Sources: []string{"$LD_LIBRARY_PATH"},
			Programs: []guard.Program{{Name: "echo", Run: []string{"echo", "<rest>"}}},
		})
	}
	if err != nil {
		fmt.Println(err)
	}
	os.Exit(harness.ExitCode(err))
}
