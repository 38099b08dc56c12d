package root

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Private is the harness's own directory in every root.
const Private = ".scratchkit"

const (
	markerName = "marker"
	// keptName is a file of its own so that a sweep can skip a kept root after one stat.
	keptName      = "kept"
	markerVersion = 1
)

var rootName = lazy.Regexp(`^.+-sk[a-z2-7]{8}$`)

// A Marker identifies a directory as a root, and says whose root it is. On disk it is lines of JSON. Each line adds to
// those before it, so that the file is never rewritten.
type Marker struct {
	Version int `json:"version,omitempty"`
	// Name is the name of the root's directory, so that a copy under another name does not count as a root.
	Name     string `json:"name,omitempty"`
	App      string `json:"app,omitempty"`
	Checkout string `json:"checkout,omitempty"`
	// Origin distinguishes checkouts that have the same path. Directory distinguishes a root from its copy in another
	// base.
	Origin    string         `json:"origin,omitempty"`
	Directory string         `json:"directory,omitempty"`
	Tag       proc.Tag       `json:"tag,omitempty,string"`
	PID       int            `json:"pid,omitempty"`
	Created   time.Time      `json:"created,omitzero"`
	Ports     map[string]int `json:"ports,omitempty"`
	// Keep asks whoever cleans up after a killed run to keep the root.
	Keep bool `json:"keep,omitempty"`
	// PartOf is set for an app that another app needs. It is the name of the root of the app that the user asked for.
	PartOf string `json:"partOf,omitempty"`
	// Stack is set once the root is part of a live stack, and for its main root from the start of the boot.
	Stack Stack `json:"stack,omitzero"`
}

var (
	errUnmarked = errors.New("no finished marker")
	errForeign  = errors.New("not a root of this user and version")
)

func readMarker(root string) (Marker, error) {
	var m Marker
	path := root
	for _, next := range []string{"", Private, markerName} {
		path = filepath.Join(path, next)
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return m, errUnmarked
		case errors.Is(err, fs.ErrPermission):
			return m, errForeign
		case err != nil:
			return m, err
		// The root itself may have been given to the app's account.
		case next != "" && !ownedByCaller(info):
			return m, errForeign
		case next != markerName && !info.IsDir(), next == markerName && !info.Mode().IsRegular():
			return m, errForeign
		}
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, errUnmarked
	} else if err != nil {
		return m, err
	}
	defer f.Close()
	lines := json.NewDecoder(io.LimitReader(f, 1<<20))
	if err := lines.Decode(&m); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return m, errUnmarked
	} else if err != nil || m.Version != markerVersion || m.Name != filepath.Base(root) {
		return m, errForeign
	}
	for lines.Decode(&m) == nil { //nolint:revive // each line adds to m
	}
	return m, nil
}

// isCopy reports whether root is a copy of the directory that was marked. The processes with the marker's tag then
// belong to the original, and must not be ended.
func (m Marker) isCopy(root string) bool {
	if m.Directory != "" {
		return m.Directory != directoryID(root)
	}
	// The marker of an older release has no Directory. If its run is still alive, that run has the original root open.
	return holdsOpen(m.PID, m.Name)
}

func (m Marker) belongsTo(c checkout) bool {
	return c.path != "" && m.Checkout == c.path && (m.Origin == "" || m.Origin == c.origin)
}

func (m Marker) appendTo(root string) error {
	line, err := json.Marshal(m)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(root, Private, markerName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	return errors.Join(err, f.Close())
}

// keptSince returns when a root was marked as kept, or the zero time if it was not.
func keptSince(root string) time.Time {
	info, err := os.Lstat(filepath.Join(root, Private, keptName))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// markKept fails if the app has removed the marker, or put a symlink in the root's place.
func markKept(root string) error {
	if _, err := readMarker(root); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(root, Private, keptName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

// Stack is in the marker of each root of a live stack.
type Stack struct {
	// Main is the name of the root of the app that the stack was started for. It is empty until the stack is ready.
	Main string `json:"main"`
	// Control is the control socket of this root's app.
	Control  string `json:"control"`
	Detached bool   `json:"detached,omitempty"`
}

// SetStack records that the root is part of a live stack.
func (r *Root) SetStack(s Stack) error {
	// The app has run, and may have removed the marker or put a symlink on the way to it.
	if _, err := readMarker(r.Path); err != nil {
		return fmt.Errorf("the app has changed %s in its root, without which nobody can find it: %w", Private, err)
	}
	r.shared.Store(true)
	return Marker{Stack: s}.appendTo(r.Path)
}

// ListStacks describes the roots of a checkout's live stacks, oldest first.
func (b Base) ListStacks(checkout string) ([]Info, error) {
	roots, err := b.List()
	own := findCheckout(checkout)
	isOther := func(r Info) bool { return !r.Live || r.Stack.Control == "" || !r.belongsTo(own) }
	return slices.DeleteFunc(roots, isOther), err
}
