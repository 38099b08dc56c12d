//go:build unix

package supervisor

import "os/exec"

// ProtectBatchArguments does nothing, as only Windows has batch files.
func ProtectBatchArguments(*exec.Cmd) {}
