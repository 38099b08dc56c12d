package gotest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/command"
)

// Run runs one of the Commands, and reads its output to learn which packages ran. The output is the only source for
// that, because go starts no wrapper for a package whose result is cached.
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
	found := make(chan []summary, 1)
	go func() { found <- relaySummaries(source, out) }()
	result, err := command.Run(ctx, d.Runner, cmd)
	sink.Close()
	select {
	case summaries := <-found:
		d.summaries = append(d.summaries, summaries...)
	case <-ctx.Done(): // the reader of out may be blocked
	}
	return result, err
}

// A summary is go's last line about a package that has test files.
type summary struct {
	importPath string
	// idle is set if no test matched.
	cached, idle bool
}

// MeansToRunTests reports whether the arguments ask for more than a list of the tests or their compilation.
func (d *Driver) MeansToRunTests() bool { return !d.args.runsNothing }

// Tested returns the packages that had a test to run, now or in a cached run.
func (d *Driver) Tested() (importPaths []string) {
	for _, s := range d.summaries {
		if !s.idle && d.MeansToRunTests() {
			importPaths = append(importPaths, s.importPath)
		}
	}
	return importPaths
}

// ModulesNotRun returns the directories of the repo's modules that have test files, and of which go ran no package.
func (d *Driver) ModulesNotRun() (dirs []string) {
	var all []module
	for _, dir := range modulesWithTests(d.repo) {
		data, _ := os.ReadFile(filepath.Join(moduleTop(dir), "go.mod")) // a missing file names no module
		all = append(all, module{modfile.ModulePath(data), dir})
	}
	ran := map[string]bool{}
	for _, s := range d.summaries {
		var holder module
		for _, m := range all {
			isTested := slices.ContainsFunc(d.main, func(main module) bool { return main.Dir == moduleTop(m.Dir) })
			if isTested && strings.HasPrefix(s.importPath+"/", m.Path+"/") && len(m.Path) > len(holder.Path) {
				holder = m
			}
		}
		ran[holder.Path] = true
	}
	for _, m := range all {
		// The packages of the first target's own module may have other names, as a list of files does.
		isOwn := len(d.summaries) > 0 && moduleTop(m.Dir) == moduleTop(d.targets[0].dir)
		if !ran[m.Path] && !isOwn {
			dirs = append(dirs, dirPattern(d.repo, m.Dir))
		}
	}
	return dirs
}

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// relaySummaries copies go's output to out, which may be nil. It returns the summaries in it.
func relaySummaries(source, out *os.File) (summaries []summary) {
	const longestSummary = 4 << 10
	var line []byte
	for buf := make([]byte, 32<<10); ; {
		n, err := source.Read(buf)
		for part := range bytes.Lines(buf[:n]) {
			line = append(line, part[:min(len(part), longestSummary-len(line))]...)
			if part[len(part)-1] == '\n' {
				if s, ok := parseSummary(line); ok {
					summaries = append(summaries, s)
				}
				line = line[:0]
			}
		}
		if err == nil && out != nil {
			_, err = out.Write(buf[:n])
		}
		if err != nil {
			source.Close() // if out failed, go's next write fails too
			return summaries
		}
	}
}

// parseSummary recognises go's last line about a package, as text or under -json.
func parseSummary(line []byte) (_ summary, ok bool) {
	text := string(line)
	if strings.Contains(text, `"Output":"ok  \t`) || strings.Contains(text, `"Output":"FAIL\t`) {
		var event struct{ Output, Test string }
		if json.Unmarshal(line, &event) == nil && event.Test == "" {
			text = event.Output
		}
	}
	verdict, rest, _ := strings.Cut(text, "\t")
	importPath, rest, complete := strings.Cut(rest, "\t")
	return summary{
		importPath: importPath,
		cached:     strings.HasPrefix(rest, "(cached)"), idle: strings.Contains(rest, "[no tests to run]"),
	}, complete && (verdict == "ok  " || verdict == "FAIL")
}
