package root

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
)

const janitorRole = "janitor"

// janitorDelay keeps the start of the janitor from slowing the start of the first supervisor. If the run is killed
// within this time, its root stays until the next sweep.
const janitorDelay = 8 * time.Millisecond

func init() { reexec.Play(janitorRole, janitor) }

// startJanitor starts a process that cleans up if the run is killed. The janitor reads a pipe whose write end the run
// and its supervisors hold, so the read ends when all of them are gone.
func (r *Root) startJanitor(ctx context.Context, o Options, delay time.Duration) error {
	runner, keep := o.Runner, o.Keep.Applies(true)
	if runner == nil {
		runner = command.Supervised
	}
	self, err := reexec.Self()
	if err != nil {
		return err
	}
	watch, hold, err := os.Pipe()
	if err != nil {
		return err
	}
	handshake, err := reexec.NewHandshake(janitorRole)
	if err != nil {
		return errors.Join(err, watch.Close(), hold.Close())
	}
	args := []string{r.Path, strconv.FormatUint(uint64(r.Tag), 10), strconv.FormatBool(keep)}
	cmd := command.Cmd{
		Args: slices.Concat([]string{self}, reexec.Args(janitorRole), args), Env: reexec.Env(), Dir: reexec.Dir(),
		Stdin: watch, Stdout: handshake.Output, Stderr: handshake.Output, Detached: true,
	}
	started := make(chan command.Process, 1)
	go func() {
		defer close(started)
		defer watch.Close()
		defer handshake.Output.Close()
		time.Sleep(delay)
		// If the machine cannot start one more process, the next sweep does the janitor's work.
		if p, err := runner.Start(context.WithoutCancel(ctx), cmd); err == nil {
			started <- p
		}
	}()
	r.Hold, r.awaitJanitor = hold, sync.OnceValue(func() command.Process { return <-started })
	r.stopJanitor = func() error {
		defer hold.Close()
		p := r.awaitJanitor()
		if p == nil {
			return nil
		}
		p.Stop()
		if result := p.Result(); result.Stopped || result.Signal != 0 {
			return nil
		}
		return handshake.Wait()
	}
	return nil
}

// AwaitJanitor returns once the janitor has been started. From then on, a KILL of the run leaves no root.
func (r *Root) AwaitJanitor() {
	if r.awaitJanitor != nil {
		r.awaitJanitor()
	}
}

func janitor(args []string) (int, error) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	if len(args) != 3 || !filepath.IsAbs(args[0]) || !rootName().MatchString(filepath.Base(args[0])) {
		return 2, errors.New("the janitor needs a root, its tag, and whether to keep it")
	}
	root, keep := args[0], args[2] == "true"
	tag, err := strconv.ParseUint(args[1], 10, 64)
	if err != nil {
		return 2, err
	}
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return 1, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// Any other failure means that the app removed the root, replaced it or removed its permissions.
	if unlock, err := lock(ctx, root, false); err == nil {
		defer unlock()
	} else if ctx.Err() != nil {
		return 1, err
	}
	if _, err = proc.Tag(tag).End(); err == nil {
		err = removeOrKeep(root, keep)
	}
	if err != nil {
		return 1, err
	}
	return 0, nil
}
