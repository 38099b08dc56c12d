// Command seam starts `true` once in each of four ways, and prints the time of
// each as a line "NAME=NANOSECONDS". Its argument says which way goes first.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	// The supervisor and the guard's helper are copies of this binary, so it links what scratch links.
	_ "github.com/scratchkit/scratchkit/magefiles/scratch"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: seam ROUND")
	}
	round, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	status, err := command.Choose(ctx, guard.Kernel)
	if err != nil {
		log.Fatal(err)
	}
	home, root := os.Getenv("HOME"), os.Getenv("TMPDIR")
	supervised := func(cmd command.Cmd) error {
		cmd.Args, cmd.Env = []string{"true"}, os.Environ()
		result, err := command.Run(ctx, nil, cmd)
		if len(result.Violations) > 0 {
			return fmt.Errorf("violations: %v", result.Violations)
		}
		return cmp.Or(err, result.Err())
	}
	checkout, err := os.Getwd()
	if err != nil {
		log.Fatal(err)
	}
	policy := &guard.Policy{Homes: []string{home}, Own: []string{root}, Sources: []string{checkout}}
	// The nearest thing to that policy: no home but the checkout, one writable folder, no network.
	bubblewrap := exec.Command("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", home,
		"--ro-bind", checkout, checkout, "--bind", root, root, "--unshare-all", "--die-with-parent", "true")
	bubblewrap.Stderr = os.Stderr
	ways := []struct {
		name string
		run  func() error
	}{
		{"bare", exec.Command("true").Run},
		{"bubblewrap", bubblewrap.Run},
		{"unguarded", func() error { return supervised(command.Cmd{}) }},
		{"guarded", func() error { return supervised(command.Cmd{Policy: policy, Guard: status}) }},
	}
	for i := range ways {
		way, began := ways[(round+i)%len(ways)], time.Now()
		if err := way.run(); err != nil {
			log.Fatalf("%s: %v", way.name, err)
		}
		fmt.Printf("%s=%d\n", way.name, time.Since(began))
	}
}
