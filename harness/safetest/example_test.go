package safetest_test

import (
	"context"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
)

func ExampleRun() {
	err := safetest.Run(context.Background(), safetest.Spec{
		Args:   []string{"-race"},
		Lease:  []string{"./desk::TestApprove"},
		Stdout: os.Stdout,
		Stderr: os.Stderr,
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(harness.ExitCode(err))
}

func ExampleSpec_Check() {
	spec := safetest.Spec{Programs: []guard.Program{
		{Name: "history", Run: []string{"git", "log", "--", "<source>"}, From: []string{"checker"}},
	}}
	fmt.Println(spec.Check())
	// Output: programs.history.from.0: there is no rule "checker"; name another rule, or tests
}
