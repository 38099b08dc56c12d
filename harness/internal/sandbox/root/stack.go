package root

import (
	"fmt"
	"slices"
)

// Stack is in the marker of each root of a live stack.
type Stack struct {
	// Main is the name of the root of the app that the stack was started for.
	Main string `json:"main"`
	// Control is the control socket of this root's app.
	Control  string `json:"control"`
	Detached bool   `json:"detached,omitempty"`
}

// SetStack records that the root is part of a live stack.
func (r *Root) SetStack(s Stack) error {
	// The app has run, and may have removed the marker or put a link on the way to it.
	if _, err := readMarker(r.Path); err != nil {
		return fmt.Errorf("the app has changed %s in its root, without which nobody can find it: %w", Private, err)
	}
	return Marker{Stack: s}.appendTo(r.Path)
}

// ListStacks describes the roots of a checkout's live stacks, oldest first.
func (b Base) ListStacks(checkout string) ([]Info, error) {
	roots, err := b.List()
	own := findCheckout(checkout)
	isOther := func(r Info) bool { return !r.Live || r.Stack.Main == "" || !r.belongsTo(own) }
	return slices.DeleteFunc(roots, isOther), err
}
