package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
)

// job is a tree in a job object. Windows ends it when the last handle closes,
// as it does when the caller dies, so no supervisor is needed.
type job struct {
	noSockets
	cmd      Command
	handle   windows.Handle
	program  int
	recorder backend.Recorder
	stop     func()
	done     chan struct{}
	result   Result
}

// A Spare has no use on Windows, where a tree needs no supervising process.
type Spare struct{}

// NewSpare does nothing.
func NewSpare(bool, time.Duration) *Spare { return nil }

// Dismiss does nothing.
func (*Spare) Dismiss() {}

// HasTerminal is always false on this system.
func HasTerminal() bool { return false }

// StartHere is Start.
func StartHere(ctx context.Context, cmd Command) (Process, error) { return Start(ctx, cmd, nil) }

// Start starts a program in a job object of its own.
func Start(_ context.Context, cmd Command, _ *Spare) (Process, error) {
	if cmd.User != nil {
		return nil, errors.New("another account cannot be used on Windows")
	}
	guarded, err := cmd.backend()
	if err != nil {
		return nil, err
	}
	handle, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("make a job object: %w", err)
	}
	c := cmd.execCmd()
	// Suspended, so that it cannot start a child before it is in the job.
	c.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED}
	ProtectBatchArguments(c)
	recorder, err := guarded.Launch(cmd.guardConfig(), c.Start)
	if err == nil {
		if err = addToJob(handle, c.Process.Pid); err != nil {
			err = errors.Join(err, c.Process.Kill(), c.Wait(), recorder.End())
		}
	}
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(handle))
	}
	stopping, exited := make(chan struct{}), make(chan int, 1)
	j := &job{cmd: cmd, handle: handle, program: c.Process.Pid, recorder: recorder, done: make(chan struct{})}
	j.stop = sync.OnceFunc(func() { close(stopping) })
	go func() {
		_ = c.Wait()
		exited <- c.ProcessState.ExitCode()
	}()
	go j.watch(stopping, exited)
	return j, nil
}

func newJob() (windows.Handle, error) {
	handle, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(handle, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(handle))
	}
	return handle, nil
}

// addToJob puts a suspended process into a job and lets it run.
func addToJob(job windows.Handle, pid int) error {
	const rights = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	process, err := windows.OpenProcess(rights, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return err
	}
	resume := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
	if status, _, _ := resume.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (j *job) watch(stopping <-chan struct{}, exited <-chan int) {
	defer close(j.done)
	defer j.result.endGuard(j.recorder)
	defer func() { _ = windows.CloseHandle(j.handle) }()
	select {
	case j.result.Code = <-exited:
		exited = nil
		for j.cmd.Daemon && j.result.Code == 0 && !j.result.Stopped && !j.emptyWithin(50*time.Millisecond) {
			select {
			case <-stopping:
				j.result.Stopped = true
			default:
			}
		}
		if !j.result.Stopped && !j.emptyWithin(100*time.Millisecond) {
			j.result.Leftovers = []string{fmt.Sprintf("the children of process %d", j.program)}
		}
	case <-stopping:
		j.result.Stopped = true
	}
	if !j.emptyWithin(0) && (j.interrupt() != nil || !j.emptyWithin(j.cmd.StopGrace)) {
		if windows.TerminateJobObject(j.handle, 1) != nil || !j.emptyWithin(5*time.Second) {
			j.result.Failure = "processes outlived the end of their job"
			return
		}
	}
	if exited != nil {
		j.result.Code = <-exited
	}
}

func (j *job) emptyWithin(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); ; time.Sleep(5 * time.Millisecond) {
		var accounts struct {
			times                            [4]int64
			faults, total, active, destroyed uint32
		}
		err := windows.QueryInformationJobObject(j.handle, windows.JobObjectBasicAccountingInformation,
			uintptr(unsafe.Pointer(&accounts)), uint32(unsafe.Sizeof(accounts)), nil)
		if empty := err == nil && accounts.active == 0; empty || !time.Now().Before(deadline) {
			return empty
		}
	}
}

// interrupt sends the only signal that Windows has for another process.
func (j *job) interrupt() error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(j.program))
}

func (j *job) PID() int              { return 0 }
func (j *job) Done() <-chan struct{} { return j.done }
func (j *job) Signal(syscall.Signal) { _ = j.interrupt() }
func (j *job) Stop()                 { j.stop(); <-j.done }

func (j *job) Result() (r Result) {
	select {
	case <-j.done:
		r = j.result
	default:
	}
	r.Findings = j.recorder.Findings()
	return r
}

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}
