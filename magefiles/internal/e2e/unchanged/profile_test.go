//go:build integration && linux

package unchanged_test

import (
	"fmt"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// refusing runs scratch where one system call fails.
func refusing(t *testing.T, w *world.World, call int, errno unix.Errno, args ...string) world.Result {
	t.Helper()
	refuse := []string{
		world.Program(t, "testdata/safe/refuse"), strconv.Itoa(call), strconv.Itoa(int(errno)), world.ScratchBin(t),
	}
	return w.Run(append(refuse, args...)...)
}

func TestAProfileThatRefusesReadingMemoryIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		refusing(t, w, unix.SYS_PROCESS_VM_READV, unix.EPERM, "doctor").Expect(0, "allow process_vm_readv")
	})
}

func TestATrialThatRunsOutOfDescriptorsLowersNoLevel(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "test: {suites: {it: {run: 'true'}}}\n")
		refusing(t, w, unix.SYS_SECCOMP, unix.EMFILE, "test", "it").
			Expect(2, "too many open files").Lacks("guard: landlock", "passed")
	})
}

func TestARunSaysWhenSignalsCanChangeAnswers(t *testing.T) {
	t.Parallel()
	// The flag is SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV. A kernel that knows it goes on to read the missing filter.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|64, 0); errno != unix.EINVAL {
		t.Log("this kernel restarts interrupted calls itself")
		refusing(t, world.New(t), unix.SYS_PROCESS_VM_WRITEV, unix.EPERM, "doctor").Expect(0).Lacks("EINTR")
		return
	}
	world.Program(t, "testdata/programs/testapp")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {it: {run: testapp, suite: 'true'}}\ntest: {suites: {it: {run: 'true'}}}\n")
		for _, args := range [][]string{{"doctor"}, {"run", "it"}, {"test", "it"}} {
			refusing(t, w, unix.SYS_PROCESS_VM_WRITEV, unix.EPERM, args...).
				Expect(0, "guard: kernel", "EINTR", "allow process_vm_writev")
		}
		w.Scratch("run", "it").Expect(0).Lacks("EINTR")
	})
}

// Without the flag, which Linux 5.19 added, a signal restarts an execve that the guard has already judged.
func TestAListedProgramStartsAlthoughSignalsRestartItsExec(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Copy("testdata/safe/restarts", ".")
		w.Write("go.mod", "module example.com/restarts\n\ngo 1.24\n")
		w.Write("scratch.yaml", "test: {guard: kernel, programs: {echo: {run: echo word}}}\n")
		flag := fmt.Sprintf("%d:%d", unix.SYS_SECCOMP, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
		w.Run(world.Program(t, "testdata/safe/refuse"), flag, strconv.Itoa(int(unix.EINVAL)),
			world.ScratchBin(t), "test", "--", "-v").Expect(0, "--- PASS: TestStartsUnderSignals")
	})
}
