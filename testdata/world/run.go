//go:build linux

package world

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func init() {
	syscall.Umask(0o022) // another user must be able to read what the tests prepare
	// Children would inherit an ignored signal, as under nohup, but not a handled one.
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// SteadyHeap is an environment entry for Go programs whose peak memory a test measures. On a busy machine the
// concurrent collector waits for a processor while garbage piles up, so the peak would measure the machine's load.
// With this entry the program stops for each collection, and the peak depends only on what the program keeps.
const SteadyHeap = "GODEBUG=gcstoptheworld=2"

// Cmd is a command to run as the world's user, in a process group of its own.
type Cmd struct {
	Args  []string      // the first is looked up on the world's PATH; "scratch" is built first
	Dir   string        // default: the checkout
	Env   []string      // NAME=value, over the world's Env
	Stdin io.Reader     // default: empty
	Limit time.Duration // for each wait; default: Patience
}

// Result is how a command ended.
type Result struct {
	Code           int // 128+n after signal n
	Stdout, Stderr string

	t    testing.TB
	args []string
}

// Output is stdout, then stderr.
func (r Result) Output() string { return r.Stdout + r.Stderr }

func (r Result) String() string {
	return fmt.Sprintf("$ %s\nexit %d\n--- stdout\n%s\n--- stderr\n%s", strings.Join(r.args, " "), r.Code, r.Stdout,
		r.Stderr)
}

// Expect stops the test unless the command exited with code and printed each text.
func (r Result) Expect(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit %d\n%s", code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Output(), text) {
			r.t.Fatalf("want %q in the output\n%s", text, r)
		}
	}
	return r
}

// Lacks stops the test if the command printed any of the texts.
func (r Result) Lacks(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Output(), text) {
			r.t.Fatalf("want no %q in the output\n%s", text, r)
		}
	}
	return r
}

// Scratch runs the scratch command to its end.
func (w *World) Scratch(args ...string) Result {
	w.t.Helper()
	return w.Run(append([]string{"scratch"}, args...)...)
}

// Run runs a command to its end.
func (w *World) Run(args ...string) Result {
	w.t.Helper()
	return w.Do(Cmd{Args: args})
}

// Do runs a command to its end.
func (w *World) Do(c Cmd) Result {
	w.t.Helper()
	return w.Spawn(c).Wait()
}

// Start starts a command in the background.
func (w *World) Start(args ...string) *Proc {
	w.t.Helper()
	return w.Spawn(Cmd{Args: args})
}

// Proc is a command in the background. The world ends it when the test is over.
type Proc struct {
	PID int

	t              testing.TB
	spec           Cmd
	cmd            *exec.Cmd
	stdout, stderr string
	done           chan struct{}
}

// Spawn starts a command in the background.
func (w *World) Spawn(c Cmd) *Proc {
	w.t.Helper()
	if slices.ContainsFunc(c.Args, func(arg string) bool { return slices.Contains(strings.Fields(arg), "scratch") }) {
		ScratchBin(w.t)
	}
	c.Limit = cmp.Or(c.Limit, Patience)
	// prlimit sets the mark and becomes the command, so the id is the command's.
	cmd := exec.Command("prlimit", append([]string{fmt.Sprintf("--rss=%d:", w.mark), "--"}, c.Args...)...)
	// Files, because a process left behind would hold a pipe open.
	stdout, stderr := w.outputFile(), w.outputFile()
	defer stdout.Close()
	defer stderr.Close()
	cmd.Dir, cmd.Env = w.Path(c.Dir), w.environ(c.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Stdin, stdout, stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: w.credential()}
	require.NoError(w.t, w.Inside(cmd.Start), "start %q", c.Args)
	p := &Proc{
		PID: cmd.Process.Pid, t: w.t, spec: c, cmd: cmd, stdout: stdout.Name(), stderr: stderr.Name(),
		done: make(chan struct{}),
	}
	go func() {
		_ = cmd.Wait() // the status is read from ProcessState
		close(p.done)
	}()
	return p
}

func (w *World) outputFile() *os.File {
	w.t.Helper()
	made, err := os.CreateTemp(w.Dir, "output")
	require.NoError(w.t, err)
	defer made.Close()
	require.NoError(w.t, made.Chown(w.UID, w.GID))
	file, err := os.OpenFile(made.Name(), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(w.t, err)
	return file
}

func (w *World) environ(more []string) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(w.Env)) {
		env = append(env, name+"="+w.Env[name])
	}
	return append(env, more...)
}

func (w *World) credential() *syscall.Credential {
	if !w.dropped() {
		return nil
	}
	return &syscall.Credential{Uid: uint32(w.UID), Gid: uint32(w.GID)}
}

// Exited reports whether the command has ended.
func (p *Proc) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// SoFar is the output until now. Its Code is -1 while the command runs.
func (p *Proc) SoFar() Result {
	r := Result{Code: -1, t: p.t, args: p.spec.Args}
	if p.Exited() {
		status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
		r.Code = status.ExitStatus()
		if status.Signaled() {
			r.Code = 128 + int(status.Signal())
		}
	}
	stdout, _ := os.ReadFile(p.stdout)
	stderr, _ := os.ReadFile(p.stderr)
	r.Stdout, r.Stderr = string(stdout), string(stderr)
	return r
}

// WaitFor waits for a whole line of stdout or stderr that holds text, and returns it.
func (p *Proc) WaitFor(text string) (found string) {
	p.t.Helper()
	var r Result
	_ = poll(p.spec.Limit, func() error { // checked below
		r = p.SoFar()
		for _, stream := range []string{r.Stdout, r.Stderr} {
			for line := range strings.Lines(stream) {
				if strings.Contains(line, text) && (strings.HasSuffix(line, "\n") || r.Code >= 0) {
					found = line
					return nil
				}
			}
		}
		if r.Code >= 0 {
			return nil
		}
		return errors.New("not yet")
	})
	if found == "" {
		p.t.Fatalf("%q never appeared\n%s", text, r)
	}
	return strings.TrimSuffix(found, "\n")
}

// Signal signals the command alone.
func (p *Proc) Signal(sig syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(sig), "%s", p.SoFar())
}

// SignalGroup signals the command's process group, as a terminal does.
func (p *Proc) SignalGroup(sig syscall.Signal) {
	p.t.Helper()
	require.False(p.t, p.Exited(), "already ended\n%s", p.SoFar())
	require.NoError(p.t, syscall.Kill(-p.PID, sig))
}

// Wait waits for the command to end, though not for what it left running.
func (p *Proc) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(p.spec.Limit):
		_ = syscall.Kill(-p.PID, syscall.SIGQUIT) // a Go program, also in a script, then shows where it hangs
		select {
		case <-p.done:
		case <-time.After(2 * time.Second):
		}
		p.t.Fatalf("still running after %v\n%s", p.spec.Limit, p.SoFar())
	}
	return p.SoFar()
}
