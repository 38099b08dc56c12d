//go:build integration

package strict

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Left out by default. Selecting it grants nothing, so it needs a plain go test.
func TestKeyIsGenerated(t *testing.T) {
	run(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(t.TempDir(), "key")))
}
