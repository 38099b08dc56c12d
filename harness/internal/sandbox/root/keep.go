package root

import (
	"fmt"
	"os"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
)

// Keep says when a root stays after its run.
type Keep string

// The values of Keep.
const (
	KeepNever  Keep = "never"
	KeepFailed Keep = "failed"
	KeepAlways Keep = "always"
)

// Check refuses a value that is neither empty nor one of the constants.
func (k Keep) Check() error {
	switch k {
	case "", KeepNever, KeepFailed, KeepAlways:
		return nil
	}
	return keyerr.At(fmt.Errorf("Keep is %q; use never, failed or always", string(k)))
}

// OrVariable returns k, or what SCRATCH_KEEP asks for if k is empty.
// An unknown value is an error, because ignoring it would lose a root that the user wanted.
func (k Keep) OrVariable() (Keep, error) {
	if k != "" {
		return k, k.Check()
	}
	value := os.Getenv("SCRATCH_KEEP")
	switch strings.ToLower(value) {
	case "", "0", "false":
		return KeepNever, nil
	case "1", "true":
		return KeepAlways, nil
	case "failed":
		return KeepFailed, nil
	}
	return KeepNever, keyerr.At(fmt.Errorf("SCRATCH_KEEP is %q; use 1 to keep every root, or failed", value))
}

// Applies reports whether the root of a run that passed or failed is to stay.
func (k Keep) Applies(failed bool) bool { return k == KeepAlways || k == KeepFailed && failed }
