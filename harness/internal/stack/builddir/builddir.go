// Package builddir keeps a build's output between runs, for as long as nothing that went into it has changed.
//
// A build tool cannot be trusted to replace all that is out of date: cp -ru keeps the copy of a deleted file, and make
// misses a header that no rule lists. So after any change the build starts from an empty directory.
package builddir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// Dir is the directory that one build writes to. The caller keeps other builds out of it.
type Dir struct {
	// Record is a file outside Path that describes the last build. It exists only if that build succeeded.
	Path, Record string
	// Incremental keeps the output whatever has changed.
	Incremental bool
	// Command is the build's words, and Env its environment variables without the stack's addresses.
	Command, Env []string
	// Addresses are the stack's ports and the names of its roots, by names that are the same in every run. They differ
	// between runs, so a change of one counts only if the output contains the old value.
	Addresses map[string]string
	Sources   Sources
}

// A record describes what went into the output.
type record struct {
	// Settings is a hash of the command and the environment, which may hold secrets.
	Settings [sha256.Size]byte
	// Sources is the sum of the files that are not in Created, as they were before the build. So an edit that is made
	// during a build counts as a change at the next one.
	Sources uint64
	// Created holds the files that the build created among its sources, as it left them.
	Created stamps
	// Addresses are those that the output may contain.
	Addresses map[string]string
}

// Update calls build, in an empty directory unless the output is known to come from the same inputs.
func (d Dir) Update(build func() error) error {
	var last record
	known := gobfile.Load(d.Record, &last) == nil
	// A build that fails or is killed may leave half a file that looks up to date.
	if err := os.RemoveAll(d.Record); err != nil {
		return err
	}
	if d.Incremental {
		return build()
	}
	before := d.Sources.list()
	next := record{Settings: d.hashSettings(), Created: before.only(last.Created)}
	next.Sources = before.sumWithout(next.Created)
	keep := known && next.Settings == last.Settings && next.Sources == last.Sources &&
		len(next.Created) == len(last.Created) && !d.containsAny(d.outdated(last.Addresses))
	if keep {
		next.Addresses = last.Addresses
		maps.DeleteFunc(next.Addresses, func(name, value string) bool { return d.Addresses[name] != value })
	} else {
		next.Addresses = d.Addresses
		if err := d.empty(); err != nil {
			return err
		}
	}
	if err := build(); err != nil {
		return err
	}
	next.Created.refresh()
	if !keep {
		for path, stamp := range d.Sources.list() {
			if _, existed := before[path]; !existed {
				next.Created[path] = stamp
			}
		}
	}
	return gobfile.Save(d.Record, next)
}

// shellVariables are kept by a shell to describe itself. They differ with the directory in which a run is started.
var shellVariables = []string{"PWD", "OLDPWD", "SHLVL", "_"}

func (d Dir) hashSettings() [sha256.Size]byte {
	env := slices.DeleteFunc(slices.Sorted(slices.Values(d.Env)), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(shellVariables, name)
	})
	return sha256.Sum256(fmt.Appendf(nil, "%q %q", d.Command, env))
}

// outdated returns the values of those addresses that this run does not have.
func (d Dir) outdated(addresses map[string]string) (values []string) {
	for name, value := range addresses {
		if d.Addresses[name] != value {
			values = append(values, value)
		}
	}
	return values
}

// empty keeps the directory itself, which other runs have locked.
func (d Dir) empty() error {
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		err = errors.Join(err, tree.Remove(filepath.Join(d.Path, entry.Name())))
	}
	return err
}

// anyFile reports whether an entry of the output passes a test. The copy into the root reports what cannot be read.
func (d Dir) anyFile(test func(path string, info fs.FileInfo) bool) bool {
	return filepath.Walk(d.Path, func(path string, info fs.FileInfo, err error) error {
		if err == nil && test(path, info) {
			return fs.ErrExist
		}
		return nil
	}) != nil
}

// containsAny reports whether a file or a symlink of the output contains one of the values.
func (d Dir) containsAny(values []string) bool {
	if len(values) == 0 {
		return false
	}
	contains := func(data []byte) bool {
		return slices.ContainsFunc(values, func(value string) bool { return bytes.Contains(data, []byte(value)) })
	}
	const overlap = 512 // longer than any value
	buffer := make([]byte, 256<<10)
	return d.anyFile(func(path string, info fs.FileInfo) bool {
		if !info.Mode().IsRegular() {
			target, _ := os.Readlink(path) // only a symlink has one
			return contains([]byte(target))
		}
		f, err := os.Open(path)
		if err != nil {
			return false
		}
		defer f.Close()
		for at := int64(0); at < info.Size(); at += int64(len(buffer) - overlap) {
			if n, _ := f.ReadAt(buffer, at); contains(buffer[:n]) {
				return true
			}
		}
		return false
	})
}

// HasProgram reports whether the output holds an executable for Linux that is not a script.
func (d Dir) HasProgram() bool {
	return d.anyFile(func(path string, info fs.FileInfo) bool {
		return info.Mode().IsRegular() && info.Mode()&0o111 != 0 && isELF(path)
	})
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

// sumSeed makes the results of Sum comparable within this process.
var sumSeed = maphash.MakeSeed()

// Sum returns a hash of the names, modes and contents below a directory. A build tool that has nothing to do may still
// touch its output, as go does, so every build is followed by this. SHA-256 would take longer than all else together.
func Sum(dir string) (uint64, error) {
	var sum maphash.Hash
	sum.SetSeed(sumSeed)
	buffer := make([]byte, 128<<10)
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path) // only a symlink has one
		fmt.Fprintf(&sum, "%q %v %q\n", path[len(dir):], info.Mode(), target)
		if !info.Mode().IsRegular() {
			return nil
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		for err == nil {
			var n int
			n, err = io.ReadFull(f, buffer)
			_, _ = sum.Write(buffer[:n]) // it never fails
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		return err
	})
	return sum.Sum64(), err
}
