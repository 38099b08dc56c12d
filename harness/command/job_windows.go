package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// job is a tree in a job object. Windows ends it when the last handle closes,
// as it does when the caller dies, so no supervisor is needed.
type job struct {
	cmd     Cmd
	handle  windows.Handle
	program int
	stop    func()
	done    chan struct{}
	result  Result
}

// spare has no use here, as a job needs no supervisor.
type spare struct{}

func (supervised) start(_ context.Context, path string, cmd Cmd) (Process, error) {
	switch {
	case cmd.Policy != nil && cmd.Guard.Level != guard.Env:
		return nil, errors.New(needsLinux)
	case cmd.User != nil:
		return nil, errors.New("another account cannot be used on Windows")
	}
	handle, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("make a job object: %w", err)
	}
	c := plain(path, cmd.Args, cmd.Env, cmd)
	// Suspended, so that it cannot start a child before it is in the job.
	c.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED}
	if err = c.Start(); err == nil {
		if err = enlist(handle, c.Process.Pid); err != nil {
			err = errors.Join(err, c.Process.Kill(), c.Wait())
		}
	}
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(handle))
	}
	stopping, exited := make(chan struct{}), make(chan int, 1)
	j := &job{cmd: cmd, handle: handle, program: c.Process.Pid, done: make(chan struct{}), stop: sync.OnceFunc(func() { close(stopping) })}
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
	if _, err = windows.SetInformationJobObject(handle, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return 0, errors.Join(err, windows.CloseHandle(handle))
	}
	return handle, nil
}

// enlist puts a suspended process into a job and lets it run.
func enlist(job windows.Handle, pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return err
	}
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (j *job) watch(stopping <-chan struct{}, exited <-chan int) {
	defer close(j.done)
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
		err := windows.QueryInformationJobObject(j.handle, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(&accounts)), uint32(unsafe.Sizeof(accounts)), nil)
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

func (j *job) Result() Result {
	select {
	case <-j.done:
		return j.result
	default:
		return Result{}
	}
}

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

// signalNumber knows the usual names, so that one scratch.yaml serves every system.
func signalNumber(name string) syscall.Signal {
	return map[string]syscall.Signal{
		"SIGHUP": 1, "SIGINT": 2, "SIGQUIT": 3, "SIGABRT": 6, "SIGKILL": 9, "SIGUSR1": 10, "SIGUSR2": 12, "SIGTERM": 15, "SIGWINCH": 28,
	}[name]
}

// Exec runs a program and exits with its code: Windows cannot replace a process. It returns only on failure.
func Exec(path string, args, env []string) error {
	c := plain(path, args, env, Cmd{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if err := c.Run(); c.ProcessState == nil {
		return err
	}
	os.Exit(c.ProcessState.ExitCode())
	return nil
}
