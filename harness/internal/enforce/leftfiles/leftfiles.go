// Package leftfiles remembers the files that guarded runs have left in a checkout, so that a later run may change them.
//
// During a run, the judges of all its process trees mark what they create in one directory, a [Journal]. When the run
// ends, the marked files are added to a [List], each with its state. A file that has another state when the next run
// wants to change it has become the user's.
//
// Of this repository it may import only fspath.
package leftfiles

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// A List holds the state in which a run left each file, by the key of its absolute path.
type List map[string]string

// Read returns the list in a file. A file that is missing or damaged gives an empty list, which permits no change.
func Read(file string) List {
	var list List
	text, _ := os.ReadFile(file)
	if json.Unmarshal(text, &list) != nil || list == nil {
		return List{}
	}
	return list
}

// Write replaces the file in one step, because other runs read it.
func (l List) Write(file string) error {
	text, err := json.Marshal(l)
	if err == nil {
		err = os.WriteFile(file+".new", text, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// Prune drops the files that have changed, and those for which isUsers returns true.
func (l List) Prune(isUsers func(path string) bool) {
	maps.DeleteFunc(l, func(path, state string) bool { return stateOf(path) != state || isUsers(path) })
}

// Holds reports whether a file, or a directory and all that is in it, is as a run left it. created reports what
// this run has added to such a directory.
func (l List) Holds(top string, created func(path string) bool) bool {
	return filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		state, listed := l[fspath.Key(path)]
		if err == nil && (!listed || state != stateOf(path)) && !created(path) {
			return fs.ErrPermission
		}
		return err
	}) == nil
}

// A Journal is a directory with one file for each path that the run has created. The empty Journal records nothing.
type Journal string

// wholeSuffix marks a directory whose contents came with it, or were made by calls that the guard does not see.
const wholeSuffix = ".whole"

// Earlier is the file that holds the list which was in force when the run began.
func (j Journal) Earlier() string { return filepath.Join(string(j), "earlier.json") }

func (j Journal) marker(path string) string {
	sum := sha256.Sum256([]byte(fspath.Key(path)))
	return filepath.Join(string(j), hex.EncodeToString(sum[:16]))
}

// Mark records that the run has created path and, if whole is set, all that is below it.
// If that fails, the file only stays closed to other trees and later runs.
func (j Journal) Mark(path string, whole bool) {
	if j == "" {
		return
	}
	_ = os.WriteFile(j.marker(path), []byte(path), 0o600)
	if whole {
		_ = os.WriteFile(j.marker(path)+wholeSuffix, nil, 0o600)
	}
}

// Has reports whether path is marked.
func (j Journal) Has(path string) bool { return j != "" && fspath.Exists(j.marker(path)) }

// Left lists the marked files that still exist. A file that someone else has put into a marked directory is left out.
func (j Journal) Left() List {
	left := List{}
	markers, _ := os.ReadDir(string(j)) // a run that ended early has no journal
	for _, entry := range markers {
		if strings.Contains(entry.Name(), ".") {
			continue
		}
		marker := filepath.Join(string(j), entry.Name())
		top, _ := os.ReadFile(marker)
		whole := fspath.Exists(marker + wholeSuffix)
		_ = filepath.WalkDir(string(top), func(path string, _ fs.DirEntry, _ error) error {
			if state := stateOf(path); state != "" {
				left[fspath.Key(path)] = state
			}
			if !whole {
				return fs.SkipAll
			}
			return nil
		})
	}
	return left
}
