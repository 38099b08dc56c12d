package verbs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
)

// A detached stack is held by its keeper: a copy of this program in a session of its own. The keeper's output goes to
// a pipe, which `up -d` shows until the keeper says that the stack is ready. The keeper's input is a pipe too,
// so that the keeper cancels the boot if `up -d` is killed.

// keeperFlag comes after a plain word, so that flag.Parse in a user's init function stops before it.
const keeperFlag = "--scratchkit-keeper"

// readyMark starts the line on which the keeper describes its app.
const readyMark = "\x00scratchkit-ready: "

func init() {
	if len(os.Args) != 6 || os.Args[1] != "copy" || os.Args[2] != keeperFlag {
		return
	}
	os.Exit(ExitStatus(Process().keep(os.Args[3], os.Args[4], os.Args[5])))
}

// keep is the main function of a keeper.
func (c Caller) keep(name, idleText, verbose string) error {
	closeInheritedFiles()
	idle, err := time.ParseDuration(idleText)
	if err != nil {
		return c.Fail("up", Usage("%s is for scratch up alone", keeperFlag))
	}
	c.watch.Detached, c.flags = true, map[string]string{verboseFlag.Name: verbose}
	return c.holdHere(context.Background(), name, harness.UpOptions{
		Idle: idle, Detached: true,
		Ready: func(app *harness.App) {
			var line strings.Builder
			_ = describe(&line, app) // writing to a Builder never fails
			_, _ = console.New(c.Stderr).Write([]byte(readyMark + line.String()))
		},
	})
}

func (c Caller) upDetached(ctx context.Context, name string, idle time.Duration) error {
	var result command.Result
	err := c.runPlain(ctx, name, func(ctx context.Context, _ *console.Console) error {
		app, err := c.findDetached(ctx, name)
		if errors.Is(err, harness.ErrNoLiveStack) {
			result, err = c.startKeeper(ctx, name, idle)
			return err
		}
		if err != nil {
			return err
		}
		return c.upAgain(ctx, app)
	})
	// A violation wins over a signal. The keeper has shown its failure.
	if result.Code == 3 || err == nil && result.Code != 0 {
		return &Exit{title: name, code: result.Code, err: result.Err()}
	}
	return err
}

// startKeeper returns when the stack is ready, or with the result of a keeper that has failed.
func (c Caller) startKeeper(ctx context.Context, name string, idle time.Duration) (command.Result, error) {
	failure := func(err error) error { return &harness.AppError{App: name, Step: "detach", Err: err} }
	keeper, input, output, err := c.spawnKeeper(ctx, name, idle)
	if err != nil {
		return command.Result{}, failure(err)
	}
	defer input.Close()
	defer output.Close()
	defer context.AfterFunc(ctx, func() {
		if runtime.GOOS == "windows" {
			input.Close() // Windows has no signal that the keeper could catch.
		}
		keeper.Signal(syscall.SIGTERM)
	})()
	// The watch outlasts ctx, as a suspended keeper does not react to the signal.
	watch, stopWatching := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stopWatching(nil)
	go func() {
		stopWatching(c.awaitSilence(watch, name))
		output.Close()
	}()

	screen := console.New(c.Stderr)
	for lines, more := bufio.NewReader(output), true; more; {
		line, err := lines.ReadString('\n')
		text, description, isReady := strings.Cut(line, readyMark)
		_, _ = screen.Write([]byte(text)) // The stack stays up even if the output is closed.
		if isReady && c.On(jsonFlag) {
			_, _ = console.New(c.Stdout).Write([]byte(description))
		}
		if isReady {
			return command.Result{}, nil
		}
		more = err == nil
	}
	if watch.Err() != nil {
		return command.Result{}, context.Cause(watch)
	}
	<-keeper.Done()
	result := keeper.Result()
	if ctx.Err() == nil && (result.Code == 0 || result.Signal != 0) {
		err := fmt.Errorf("the process that holds the stack ended before that was ready, with code %d", result.Code)
		return command.Result{}, failure(err)
	}
	return result, nil
}

// awaitSilence returns an error once the process that boots an app's detached stack does not answer, or nil when ctx
// ends. That process is this command's keeper, or another for which the keeper waits.
func (c Caller) awaitSilence(ctx context.Context, name string) error {
	repo := sync.OnceValue(c.projectDir)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		_, err := harness.Find(ctx, harness.FindOptions{App: name, Repo: repo(), Detached: true})
		if errors.Is(err, harness.ErrNoAnswer) {
			return err
		}
	}
}

func (c Caller) spawnKeeper(
	ctx context.Context, name string, idle time.Duration,
) (_ command.Process, input, output *os.File, err error) {
	self := "/proc/self/exe" // This path works even after mage has replaced the file.
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, nil, nil, err
		}
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, input.Close())
	}
	defer stdout.Close()
	keeper, err := command.Supervised.Start(ctx, command.Cmd{
		Args: []string{self, "copy", keeperFlag, name, idle.String(), c.Value(verboseFlag)},
		Dir:  c.Dir, Env: os.Environ(), Stdin: stdin, Stdout: stdout, Stderr: stdout, Detached: true,
	})
	if err != nil {
		return nil, nil, nil, errors.Join(err, input.Close(), output.Close())
	}
	return keeper, input, output, nil
}
