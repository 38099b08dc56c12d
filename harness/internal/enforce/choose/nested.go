package choose

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
)

// ownerFile, in the runtime directory of a sandbox, holds the id of the process that runs the sandbox.
const ownerFile = ".scratchkit-owner"

// MarkSandbox lets the runs that start in a sandbox of this process know that they are inside a guarded run.
// runtimeDir is the sandbox's XDG_RUNTIME_DIR. At level kernel the guard itself tells them.
func MarkSandbox(runtimeDir string) error {
	return os.WriteFile(filepath.Join(runtimeDir, ownerFile), []byte(strconv.Itoa(os.Getpid())), 0o600)
}

// insideGuardedRun reports whether another run guards this process. The environment variable only says where to look:
// a shell that has copied it does not descend from the sandbox's owner.
func insideGuardedRun() bool {
	if underKernelGuard() {
		return true
	}
	// With os.Getenv, go's test cache would record a variable that has another value in every run.
	dir, _ := syscall.Getenv("XDG_RUNTIME_DIR")
	if !filepath.IsAbs(dir) {
		return false
	}
	text, _ := os.ReadFile(filepath.Join(dir, ownerFile))
	owner, err := strconv.Atoi(string(text))
	return err == nil && hook.IsAncestor(owner)
}
