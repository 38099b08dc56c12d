package probe

import (
	"os/exec"
	"strings"
	"testing"
)

// TestListedBatchFile starts forward.cmd as tests start npm.
func TestListedBatchFile(t *testing.T) {
	out, err := exec.Command("forward", "a|b&c").CombinedOutput()
	if err != nil || strings.TrimSpace(string(out)) != `["a|b&c"]` {
		t.Fatalf("%v: %s", err, out)
	}
}
