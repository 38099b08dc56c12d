//go:build integration && unix

package command_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scratchkit/scratchkit/harness/command"
)

func ExampleOutput() {
	out, err := command.Output(context.Background(), command.Supervised, command.Cmd{
		Args: []string{"sh", "-c", "echo $GREETING ${HOME:-without a home}"},
		Env:  []string{"PATH=/usr/bin:/bin", "GREETING=hello"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(out))
	// Output: hello without a home
}
