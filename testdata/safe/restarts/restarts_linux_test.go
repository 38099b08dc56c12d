// Package restarts interrupts the starts of a listed program, as Go's own preemption does now and then.
package restarts

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestStartsUnderSignals(t *testing.T) {
	for i := range 40 {
		var out strings.Builder
		cmd := exec.Command("echo", "word")
		cmd.Stdout, cmd.Stderr = &out, &out
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		// The signals stop, so that the call gets through in the end.
		for sent := 0; sent < 500 && len(ended) == 0; sent++ {
			_ = syscall.Tgkill(cmd.Process.Pid, cmd.Process.Pid, syscall.SIGURG) // it may have just exited
			_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 20_000}, nil)
		}
		if err := <-ended; err != nil || out.String() != "word\n" {
			t.Fatalf("start %d: %v: %s", i, err, &out)
		}
	}
}
