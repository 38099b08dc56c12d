package gotest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
	"github.com/scratchkit/scratchkit/harness/internal/files/atomicfile"
)

// Outcome is what the tests of one package did.
type Outcome struct {
	// Package is the import path, Dir the package's directory, and Cell the directory of its cell.
	Package, Dir, Cell string
	Violations         []guard.Violation
	// Omitted counts the blocked calls that are not listed.
	Omitted   int
	Leftovers []string
	// Noted is what a learning run permitted and the configured policy would refuse.
	Noted []guard.Violation
	// WroteCheckout holds the files that the tests left in the checkout.
	WroteCheckout []guard.Written
	// Withheld names the environment variables that listed programs did not get. It is set only after a failure.
	Withheld []string
	// LookedUserUp is set if the package failed without a violation, and asked the user database.
	LookedUserUp bool
	// Ignored holds the first accesses that `ignore` blocked, if the package failed without a violation.
	Ignored []guard.Violation
	// NoSuchTest holds the indexes of the leases that name a test that the package lacks.
	NoSuchTest []int
	Coverage   Coverage
}

func outcomeDir(root string) string { return filepath.Join(root, "outcomes") }

// add merges the result of one pass into the outcome.
func (o *Outcome) add(result command.Result) {
	var all violation.Set
	all.Merge(o.Violations, o.Omitted)
	all.Merge(result.Violations, result.Omitted)
	o.Violations, o.Omitted = all.List(), all.Omitted()
	o.Leftovers = append(o.Leftovers, result.Leftovers...)
	o.Noted = append(o.Noted, result.Noted...)
	o.Ignored = append(o.Ignored, result.Ignored...)
	o.Coverage.Ignored += result.IgnoredCount
	o.Coverage.Looks = append(o.Coverage.Looks, result.Looks...)
}

func (o *Outcome) empty() bool { return o.cacheable() && o.Coverage.empty() }

// cacheable reports whether nothing would be lost if go reused the pass.
func (o *Outcome) cacheable() bool {
	return len(o.Violations)+o.Omitted+len(o.Leftovers)+len(o.Withheld)+len(o.NoSuchTest) == 0 &&
		len(o.Noted)+len(o.Ignored)+len(o.WroteCheckout) == 0 && !o.LookedUserUp
}

// trim keeps at most the given number of violations, and counts the rest as omitted.
func (o *Outcome) trim(keep int) {
	keep = min(keep, len(o.Violations))
	for _, v := range o.Violations[keep:] {
		o.Omitted += v.Count
	}
	o.Violations = slices.Clone(o.Violations[:keep])
}

// Outcomes returns the outcome of each package that has something to report, by import path, with advice.
func (d *Driver) Outcomes() ([]Outcome, error) {
	// Every package may list this many, so that a flood of violations in one cannot hide those of another.
	const perPackage = 5
	dir := outcomeDir(d.box.Root.Path)
	entries, err := os.ReadDir(dir)
	var all []Outcome
	room := violation.Limit
	for _, entry := range entries {
		o, loadErr := loadOutcome(filepath.Join(dir, entry.Name()))
		if err = errors.Join(err, loadErr); o.empty() {
			continue
		}
		o.trim(max(room, perPackage))
		room -= len(o.Violations)
		d.advise(o)
		all = append(all, o)
	}
	for _, s := range d.summaries {
		if !s.cached || d.coverageDir == "" {
			continue
		}
		coverage, loadErr := loadCoverage(coverageFile(d.coverageDir, s.importPath))
		if err = errors.Join(err, loadErr); !coverage.empty() {
			all = append(all, Outcome{Package: s.importPath, Coverage: coverage})
			d.advise(all[len(all)-1])
		}
	}
	slices.SortFunc(all, func(a, b Outcome) int { return cmp.Compare(a.Package, b.Package) })
	return all, err
}

// advise adds the package and advice to the entries of an outcome's lists, in place.
func (d *Driver) advise(o Outcome) {
	for _, list := range [][]guard.Violation{o.Violations, o.Noted} {
		for i, v := range list {
			list[i] = d.advised(o, v)
		}
	}
	for _, list := range [][]guard.Written{o.Coverage.WroteHome, o.WroteCheckout, o.Coverage.Looks} {
		for i, w := range list {
			list[i].Package, list[i].File = o.Package, untrimPath(d.modules(), w.File)
		}
	}
}

// advised adds to a violation its package, and how to avoid it.
func (d *Driver) advised(o Outcome, v guard.Violation) guard.Violation {
	v.Package, v.File = o.Package, untrimPath(d.modules(), v.File)
	v = d.box.Advise(v, o.Cell)
	if v.Fix.Lease != "" {
		v.Fix.Lease = d.leaseFor(o)
	}
	return v
}

// untrimPath returns the path of a source file that -trimpath recorded under its module's name.
func untrimPath(modules []module, file string) string {
	for _, m := range modules {
		if rest, ok := strings.CutPrefix(file, m.Path+"/"); ok && m.Path != "" {
			return filepath.Join(m.Dir, rest)
		}
	}
	return file
}

// A test may fill the disk, and its violations must still be reported. So the wrapper fills its outcome file with
// zeros before the tests start, and later writes over them, which takes no more space.
const outcomeReserve = 32 << 10

func reserveOutcome(file string) error {
	return os.WriteFile(file, make([]byte, outcomeReserve), 0o600)
}

// saveOutcome shortens the outcome's lists if the disk has no room for them.
func saveOutcome(file string, o Outcome) error {
	if o.empty() {
		return os.Remove(file)
	}
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for {
		var data bytes.Buffer
		if err = gob.NewEncoder(&data).Encode(o); err == nil {
			_, err = f.WriteAt(data.Bytes(), 0)
		}
		if err == nil || len(o.Violations) <= 1 && len(o.Coverage.Looks) == 0 {
			return errors.Join(err, f.Close())
		}
		o.trim(max(len(o.Violations)/2, 1))
		o.WroteCheckout, o.Coverage.WroteHome, o.Coverage.Looks = nil, nil, nil
	}
}

// loadOutcome returns an empty outcome for a wrapper that was killed before it saved one.
func loadOutcome(file string) (o Outcome, _ error) {
	data, err := os.ReadFile(file)
	if err != nil || len(data) == 0 || data[0] == 0 {
		return o, err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&o); err != nil {
		return o, fmt.Errorf("read %s: %w", file, err)
	}
	return o, nil
}

// Coverage records what a package's passing tests may not have exercised, such as accesses that were ignored.
//
// go starts no wrapper for a package whose pass is cached, and its cache keeps nothing that a wrapper could add. So the
// wrapper saves the Coverage in a file of the checkout's cache, and names that file in the test log. go then reuses the
// pass only while the file is unchanged. A missing file stands for the zero value.
type Coverage struct {
	// Ignored counts the accesses that `ignore` refused.
	Ignored int `json:",omitempty"`
	// Looks are the paths in the real home that read as missing.
	Looks []guard.Written `json:",omitempty"`
	// WroteHome holds the files that the tests wrote to their scratch home.
	WroteHome []guard.Written `json:",omitempty"`
	// Unset names the environment variables that the tests asked for and did not have.
	Unset []string `json:",omitempty"`
	// Skipped is set if TestMain ran no test, or if the output shows every test as skipped.
	Skipped bool `json:",omitempty"`
	// UsedNeeds is set if the tests connected to an app that they need, or if the guard cannot tell.
	UsedNeeds bool `json:",omitempty"`
}

func (c Coverage) empty() bool {
	return c.Ignored+len(c.Looks)+len(c.WroteHome)+len(c.Unset) == 0 && !c.Skipped && !c.UsedNeeds
}

func coverageFile(dir, importPath string) string {
	sum := sha256.Sum256([]byte(importPath))
	return filepath.Join(dir, hex.EncodeToString(sum[:16]))
}

// save does not touch a file that already has the same content, so that the passes that depend on it stay cached.
func (c Coverage) save(file string) error {
	if c.empty() {
		return os.RemoveAll(file)
	}
	data, err := json.Marshal(c)
	if old, _ := os.ReadFile(file); err != nil || bytes.Equal(old, data) {
		return err
	}
	return atomicfile.Write(file, data)
}

func loadCoverage(file string) (c Coverage, _ error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	err = json.Unmarshal(data, &c)
	return c, err
}

// go test holds a package's output back until the package ends, and a refused call can hang a test until its
// time-out. So each wrapper also appends its first violations to a file in the root, as lines of JSON, and the
// driver follows that file.
const (
	maxLivePerPackage = 20
	followEvery       = 100 * time.Millisecond
)

type liveViolation struct {
	Outcome   Outcome // names the package
	Violation guard.Violation
}

func liveFile(root string) string { return filepath.Join(root, "live") }

// announce is called by the guard, for one violation at a time.
func (w *wrapper) announce(v guard.Violation) {
	if w.announced++; w.announced > maxLivePerPackage {
		return
	}
	// A failure loses only the early warning. The report has every violation.
	file, err := os.OpenFile(liveFile(w.Cell.Root), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	o := Outcome{Package: w.outcome.Package, Dir: w.outcome.Dir, Cell: w.outcome.Cell}
	_ = json.NewEncoder(file).Encode(liveViolation{o, v})
}

// Follow calls show, in another goroutine, for violations as they happen. Stop returns after the last call.
func (d *Driver) Follow(show func(guard.Violation)) (stop func()) {
	stopping := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		ticker := time.NewTicker(followEvery)
		defer ticker.Stop()
		for shown := 0; ; {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			data, _ := os.ReadFile(liveFile(d.box.Root.Path)) // missing until the first violation
			for line := range bytes.Lines(data[min(shown, len(data)):]) {
				if !bytes.HasSuffix(line, []byte("\n")) {
					break
				}
				shown += len(line)
				if live := (liveViolation{}); json.Unmarshal(line, &live) == nil {
					show(d.advised(live.Outcome, live.Violation))
				}
			}
		}
	})
	return func() {
		close(stopping)
		following.Wait()
	}
}
