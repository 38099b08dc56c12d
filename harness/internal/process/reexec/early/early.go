// Package early runs in a copy of the binary before the init functions of other packages do.
//
// Go initializes a package as soon as its imports are ready. This one imports only syscall, so it runs before package
// os, and therefore before any package that prints or exits in the usual way. Do not add imports.
package early

import "syscall"

const (
	// IdleVariable makes a copy wait to be killed, without running any other package's code.
	IdleVariable = "SCRATCHKIT_IDLE"
	// StartingVariable names a directory. A copy that finds it set keeps a file there, with all that it prints,
	// until it calls Arrive.
	StartingVariable = "SCRATCHKIT_STARTING"
	// LinkDir is the name of a directory that holds hard links to the binary. A copy that is started from there cannot
	// rely on its environment, and uses the sibling directory StartingDir.
	LinkDir = "scratchkit-programs"
	// StartingDir is the name of the directory in which a copy keeps its file.
	StartingDir = "starting"
)

var (
	// Environ holds the environment variables with which this process started.
	Environ = syscall.Environ()
	// Dir is the working directory in which it began.
	Dir, _ = syscall.Getwd()

	// Arrive gives the copy its own output back and removes its file. It does nothing in any other process.
	Arrive = func() {}
)

func init() {
	if _, idle := syscall.Getenv(IdleVariable); idle {
		waitToBeKilled()
	}
	dir := startingDirOfLink()
	if dir == "" {
		dir, _ = syscall.Getenv(StartingVariable)
	}
	if dir == "" {
		return
	}
	path := dir + "/" + decimal(syscall.Getpid())
	file, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_TRUNC|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return // the copy needs that directory's parent too, and will report why it cannot be used
	}
	restore := redirectOutput(uintptr(file))
	_ = syscall.Close(file)
	Arrive = func() {
		restore()
		_ = syscall.Unlink(path)
	}
}

// decimal stands in for strconv, which may be initialized after os.
func decimal(n int) string {
	digit := string(rune('0' + n%10))
	if n < 10 {
		return digit
	}
	return decimal(n/10) + digit
}
