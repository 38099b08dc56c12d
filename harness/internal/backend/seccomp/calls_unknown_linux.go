//go:build !amd64 && !arm64

package seccomp

const auditArch = 0

func handlers() map[int]handler { return nil }
