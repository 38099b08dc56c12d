//go:build linux

package world

import "testing"

// InstallGo gets a version of Go, such as 1.24, from conda-forge. It returns the prefix, which holds bin/go and,
// as its directory go, the GOROOT.
func InstallGo(t testing.TB, version string) string {
	t.Helper()
	return CachedOnce(t, "go-"+version, func(dir string) error {
		return Host("", nil, "micromamba", "create", "-q", "-y", "--always-copy", "-p", dir+"/env",
			"-c", "conda-forge", "go-nocgo="+version)
	}) + "/env"
}
