// Package builddir keeps a build's output between runs, without the files that the build no longer makes.
//
// A file that a build leaves untouched is either up to date or left over, and only a build without that file can tell
// which. That takes time, so it is done only after a change, and where that is enough, only for the files in use.
package builddir

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// Dir is the directory that one build writes to. The caller keeps other builds out of it.
type Dir struct {
	// Record is a file outside Path, for what was learned from earlier builds.
	Path, Record string
	Command, Env []string
	// Settings are the texts in which the app may name files of the output, through $SCRATCH_BUILD.
	Settings []string
	// Sources returns the directories that the build reads. Most updates do not call it.
	Sources func() []string
	Notice  func(text string)
}

// A habit is what a build does with an output that is up to date.
type habit string

const (
	unknown habit = ""
	// rewrites is the habit of go build and cp, so whatever they leave untouched is left over.
	rewrites habit = "rewrites"
	// skips is the habit of make and cargo.
	skips habit = "skips"
)

// A record describes the last build that succeeded. Sources and Variables are not kept for the habit rewrites.
type record struct {
	Habit     habit
	Command   []string
	Sources   sources
	Variables variables
}

// Update calls build, and calls it again without the files that may be left over.
func (d Dir) Update(build func() error) error {
	before, last := listOutput(d.Path), d.readRecord()
	var now sources
	if len(before) > 0 && last.Habit != rewrites {
		now = listSources(d.Sources(), d.Path)
	}
	if err := build(); err != nil {
		return err
	}
	var change change
	if now != nil {
		change = d.findChange(last, now, before)
	}
	after := listOutput(d.Path)
	untouched := before.sameIn(after)
	next := last.Habit
	switch {
	case len(untouched) == 0 && last.Habit == rewrites, len(after) == 0:
		return nil
	case len(untouched) == 0:
		if len(before) > 0 && change.what == "" && last.Habit == unknown {
			next = rewrites
		}
	case last.Habit == skips && len(untouched) == len(after) && change.what == "" && maps.Equal(now, last.Sources):
		return nil
	case last.Habit != rewrites && change.what == "":
		next = skips
	case last.Habit == skips && !change.structural && d.remakes(after.named(d.Settings, untouched), change, build):
	default:
		d.Notice("building again in an empty folder: " + change.explain(untouched[0]))
		if err := errors.Join(d.empty(), os.RemoveAll(d.Record)); err != nil {
			return err
		}
		if err := build(); err != nil {
			return err
		}
		if slices.ContainsFunc(untouched, listOutput(d.Path).has) {
			next = skips
		}
	}
	return d.writeRecord(next)
}

// remakes removes files of the output, and reports whether the build makes them all again. For make or cargo that is
// one link. A build that goes by a stamp file does not, and so gets an empty directory too.
func (d Dir) remakes(names []string, c change, build func() error) bool {
	if len(names) == 0 {
		return true
	}
	d.Notice("building again without the files in use: " + c.explain(names[0]))
	// If this run is ended half-way, the next finds a record of no command, and starts from an empty directory.
	err := d.save(record{Habit: skips, Sources: sources{}})
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(d.Path, name)))
	}
	if err != nil || build() != nil {
		return false
	}
	made := listOutput(d.Path)
	return !slices.ContainsFunc(names, func(name string) bool { return !made.has(name) })
}

// findChange compares the sources as they were before this build with the record. It is called after the build, which
// shows which of them it has read.
func (d Dir) findChange(last record, now sources, output files) change {
	switch {
	case last.Sources == nil && now.newest() > output.newest():
		return change{what: "the sources are newer", structural: true}
	case last.Sources == nil:
		return change{} // an older version made this output
	case !slices.Equal(last.Command, d.Command):
		return change{what: "its command has changed", structural: true}
	}
	c := now.since(last.Sources, d.Command)
	c.what = cmp.Or(c.what, digestVariables(d.Env).since(last.Variables))
	return c
}

// readRecord returns the zero value if there is no whole record.
func (d Dir) readRecord() (r record) {
	if data, err := os.ReadFile(d.Record); err != nil || json.Unmarshal(data, &r) != nil {
		return record{}
	}
	return r
}

func (d Dir) writeRecord(h habit) error {
	r := record{Habit: h, Command: d.Command}
	if h != rewrites {
		r.Sources, r.Variables = listSources(d.Sources(), d.Path), digestVariables(d.Env)
	}
	return d.save(r)
}

func (d Dir) save(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(d.Record, data, 0o600)
}

// empty keeps the directory itself, which other runs have locked.
func (d Dir) empty() error {
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		err = errors.Join(err, tree.Remove(filepath.Join(d.Path, entry.Name())))
	}
	return err
}

// HasProgram reports whether the output holds an executable for Linux that is not a script.
func (d Dir) HasProgram() bool {
	for name, info := range listOutput(d.Path) {
		if info.Mode().IsRegular() && info.Mode()&0o111 != 0 && isELF(filepath.Join(d.Path, name)) {
			return true
		}
	}
	return false
}

func isELF(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	magic, _ := io.ReadAll(io.LimitReader(f, 4))
	return string(magic) == "\x7fELF"
}

// files maps paths below a directory to what was there. It has no directories.
type files map[string]fs.FileInfo

func listOutput(dir string) files {
	found := files{}
	// The copy into the root reports what cannot be read.
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && path != dir {
			found[path[len(dir)+1:]] = info
		}
		return nil
	})
	return found
}

func (f files) has(name string) bool { return f[name] != nil }

// sameIn returns the sorted names of the files that have not been written since.
func (f files) sameIn(later files) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool {
		was, is := f[name], later[name]
		return is == nil || !os.SameFile(was, is) || stampOf(was) != stampOf(is)
	})
}

func (f files) newest() (newest int64) {
	for _, info := range f {
		newest = max(newest, stampOf(info).Modified)
	}
	return newest
}
