package gotest

import (
	"bytes"
	"os"
)

// userDatabase names the real home, whatever HOME says. A test that compares the two fails without a violation.
const userDatabase = "/etc/passwd"

// lookedUserUp reports whether the package's own code may have asked for the user's home. Shells and git read the
// database too, so the binary must also hold such code. Where the guard may miss that read, that alone decides.
func (w *wrapper) lookedUserUp() bool {
	if w.Cell.Status.Can().SeeAllCalls && !w.readUserDatabase {
		return false
	}
	binary, _ := os.ReadFile(w.binary) // it is only a hint
	return bytes.Contains(binary, []byte("os/user.Current")) || bytes.Contains(binary, []byte("os/user.lookupUser"))
}
