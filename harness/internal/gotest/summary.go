package gotest

import (
	"bytes"
	"context"
	"os"

	"github.com/scratchkit/scratchkit/harness/command"
)

// Run runs one of the Commands, and reads its output on the way to learn whether any test ran. Nothing else tells,
// since go starts no wrapper for a package whose result is cached.
func (d *Driver) Run(ctx context.Context, cmd command.Cmd) (command.Result, error) {
	source, sink, err := os.Pipe()
	if err != nil {
		return command.Result{}, err
	}
	defer source.Close()
	out := cmd.Stdout
	if sameFile(cmd.Stdout, cmd.Stderr) {
		cmd.Stderr = sink // keeps the order of their lines
	}
	cmd.Stdout = sink
	passed := make(chan bool, 1)
	go func() { passed <- relaySummaries(source, out) }()
	result, err := d.box.Run(ctx, cmd)
	sink.Close()
	select {
	case ran := <-passed:
		d.ranTests = d.ranTests || ran && !d.args.lists
	case <-ctx.Done(): // whoever reads out may have stopped
	}
	return result, err
}

// RanTests reports whether a package has passed with at least one test, now or in a cached run.
func (d *Driver) RanTests() bool { return d.ranTests }

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// relaySummaries copies go's output to out, which may be nil. It reports whether a line shows that tests passed.
func relaySummaries(source, out *os.File) (passed bool) {
	const longestSummary = 4 << 10
	var line []byte
	for buf := make([]byte, 32<<10); ; {
		n, err := source.Read(buf)
		for part := range bytes.Lines(buf[:n]) {
			if passed {
				break
			}
			line = append(line, part[:min(len(part), longestSummary-len(line))]...)
			if part[len(part)-1] == '\n' {
				passed, line = showsPassedTests(line), line[:0]
			}
		}
		if err == nil && out != nil {
			_, err = out.Write(buf[:n])
		}
		if err != nil {
			source.Close() // if out failed, go's next write fails too
			return passed
		}
	}
}

// showsPassedTests recognises go's last line about a package, as text or under -json.
func showsPassedTests(line []byte) bool {
	isSummary := bytes.HasPrefix(line, []byte("ok  \t")) || bytes.Contains(line, []byte(`"Output":"ok  \t`))
	return isSummary && !bytes.Contains(line, []byte("[no tests to run]"))
}
