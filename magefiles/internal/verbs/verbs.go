// Package verbs holds what the mage targets and the scratch command both do.
//
// A verb shows its own failure in full and returns an [*Exit].
package verbs

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Caller holds what a verb needs from the process that runs it. Each verb is a method.
type Caller struct {
	// Dir is where the search for scratch.yaml starts.
	Dir                   string
	Stdin, Stdout, Stderr *os.File
	// Launcher is the pid of the mage that started this process, or 0.
	Launcher int
	// Flags maps the name of each flag on the command line to its value. See [Caller.Value].
	Flags map[string]string

	// watch says what ends a verb. Launcher is added to it.
	watch interrupt.Options
}

// Process returns this process as a caller.
func Process() Caller {
	return Caller{Dir: ".", Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
}

// runPlain runs a verb that starts no app and no tests. The console that work gets writes to stdout.
func (c Caller) runPlain(ctx context.Context, title string, work func(context.Context, *console.Console) error) error {
	defer interrupt.SurviveClosedOutput()()
	err := c.untilSignal(ctx, func(ctx context.Context) error { return work(ctx, console.New(c.Stdout)) })
	return c.Fail(title, err)
}

// projectDir returns the directory of scratch.yaml, even if that file is broken. With no such file it returns c.Dir.
func (c Caller) projectDir() string {
	p, err := project.Load(c.Dir)
	if err == nil {
		return p.Dir
	}
	if fault, ok := errors.AsType[*project.Error](err); ok && fault.File != "" {
		return filepath.Dir(fault.File)
	}
	return c.Dir
}
