//go:build !amd64 && !arm64

package enforce

const auditArch = 0

func handlers() map[int]handler { return nil }
