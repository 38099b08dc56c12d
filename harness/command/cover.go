//go:build covercopies

package command

import "github.com/scratchkit/scratchkit/harness/internal/process/reexec"

// PlayDeferredRole exists only for measuring coverage. See the file of this name in package reexec.
func PlayDeferredRole() { reexec.PlayDeferred() }
