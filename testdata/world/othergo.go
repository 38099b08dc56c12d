//go:build linux

package world

import (
	"go/version"
	"os"
	"runtime"
	"strconv"
	"testing"
)

// OtherGos lists the versions of Go that users' tests may be built with, apart from the one that builds the toolkit.
// .ci/run names the newest too.
var OtherGos = []string{"1.24", "1.25", "1.27.3"}

// InstallGo gets one of [OtherGos]. It returns the prefix, which holds bin/go and, as its directory go, the GOROOT.
// An older version comes from conda-forge. A newer one is downloaded by go itself, and copied so that any user can
// run it.
func InstallGo(t testing.TB, release string) string {
	t.Helper()
	return CachedOnce(t, "go-"+release, func(dir string) error {
		if version.Compare("go"+release, runtime.Version()) < 0 {
			return Host("", nil, "micromamba", "create", "-q", "-y", "--always-copy", "-p", dir+"/env",
				"-c", "conda-forge", "go-nocgo="+release)
		}
		return Host(dir, []string{"GOTOOLCHAIN=go" + release}, "sh", "-ec", `goroot=$(go env GOROOT)
			rm -rf env; mkdir -p env/bin; cp -R "$goroot" env/go; chmod -R u+w env; ln -s ../go/bin/go env/bin/go`)
	}) + "/env"
}

// OtherGoCache returns the build cache for one of [OtherGos]. The unprivileged user owns it, and must use it first.
func OtherGoCache(t testing.TB, release string) string {
	t.Helper()
	return Cached(t, "go-"+release+"-cache", func(dir string) error {
		if os.Geteuid() != 0 {
			return nil
		}
		return Host("", nil, "chown", "-R", strconv.Itoa(Nobody), dir)
	})
}
