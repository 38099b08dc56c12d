//go:build unix

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
)

// launch starts the program under its guard, from a thread that then waits until the tree is gone. The guard stays
// on that thread, and Linux kills the program if the thread ends.
func (t *Tree) launch(onListen func()) error {
	guarded, err := t.backend()
	if err != nil {
		return err
	}
	config := backend.Config{
		Policy: t.Policy, Status: t.Guard, User: t.User, Stdio: t.Stdio, OnViolation: t.OnViolation, OnListen: onListen,
		OnFailure: func(err error) { t.Abort("the guard failed: " + err.Error()) },
	}
	if config.OnViolation == nil {
		config.OnViolation = func(guard.Violation) {}
	}
	attr := &syscall.ProcAttr{Env: t.Env, Sys: childAttr(t.GroupOnly)}
	attr.Sys.Setpgid = !t.Terminal
	for fd, file := range t.Stdio {
		if file == nil {
			if file, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return err
			}
			defer file.Close()
		}
		config.Stdio[fd], attr.Files = file, append(attr.Files, file.Fd())
	}
	if u := t.User; u != nil {
		attr.Sys.Credential = &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
		for _, group := range u.Groups {
			attr.Sys.Credential.Groups = append(attr.Sys.Credential.Groups, uint32(group))
		}
	}
	closeOnExecFrom(3)

	launched := make(chan error)
	onOwnThread(func() {
		var err error
		t.recorder, err = guarded.Launch(config, func() (err error) {
			t.program, err = syscall.ForkExec(t.Path, t.Args, attr)
			return explainStart(err)
		})
		launched <- err
		if err == nil {
			<-t.done
		}
	})
	return <-launched
}

// explainStart adds the cause to the errors of starting a process that mislead.
func explainStart(err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return fmt.Errorf("%w: its interpreter or loader is missing", err)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%w: it is for another system, or a script with no #! line", err)
	case errors.Is(err, syscall.EBADF):
		// A new child first moves its descriptors above the highest one, which may be past the limit.
		return syscall.EMFILE
	}
	return err
}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
