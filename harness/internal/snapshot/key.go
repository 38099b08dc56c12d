package snapshot

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// Key maps the name of each thing that went into an image to its value or its hash.
type Key map[string]string

// Hash returns a short text that differs for any other key.
func (k Key) Hash() string {
	sum := sha256.New()
	fmt.Fprint(sum, magic)
	for _, name := range slices.Sorted(maps.Keys(k)) {
		fmt.Fprintf(sum, "%q %q\n", name, k[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// Difference names one thing in which two keys differ, or returns "".
func (k Key) Difference(other Key) string {
	for _, name := range slices.Sorted(maps.Keys(k)) {
		if k[name] != other[name] {
			return name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(other)) {
		if _, ok := k[name]; !ok {
			return name
		}
	}
	return ""
}
