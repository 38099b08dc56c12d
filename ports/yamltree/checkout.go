// Package yamltree is not for users.
package yamltree

import "github.com/scratchkit/scratchkit/internal/yamltree"

// Checkout returns the top of the git checkout that holds dir.
func Checkout(dir string) string { return yamltree.Checkout(dir) }
