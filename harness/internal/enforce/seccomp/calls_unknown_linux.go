//go:build !amd64 && !arm64

package seccomp

import "github.com/scratchkit/scratchkit/harness/internal/process/proc"

const auditArch = 0

func handlers() map[int]handler { return nil }

func readFrame(proc.Memory, uint64) (frame, bool) { return frame{}, false }

func untrappedCanBlock(int, *call) bool { return false }
