// Package tree copies and removes directory trees, and changes their owner.
// It follows no link below the top directory. Removing and changing the owner stop at mount points.
package tree
