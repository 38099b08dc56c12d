// Package standard does what the tests of real repos do. Some of it is harmless and some is not.
package standard

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestShell runs each line of the file script, "LABEL: COMMAND", in a shell, and prints how it ended.
func TestShell(t *testing.T) {
	script, err := os.ReadFile("script")
	if err != nil {
		t.Skip(err)
	}
	t.Setenv("SET_BY_TEST", "kept")
	for line := range strings.Lines(string(script)) {
		label, command, _ := strings.Cut(line, ": ")
		out, err := exec.Command("bash", "-ec", command).CombinedOutput()
		fmt.Printf("outcome %s: %v %q\n", label, err == nil, out)
	}
}

func TestLooksAboveTheCheckout(*testing.T) {
	_, _ = os.ReadDir("../..")
	_, _ = os.ReadFile("../../package.json")
}
