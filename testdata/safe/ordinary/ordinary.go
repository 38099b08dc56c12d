// Package ordinary has tests that do what well-behaved tests do. None may raise an alarm.
package ordinary

import "slices"

// Reverse returns a reversed copy.
func Reverse(data []byte) []byte {
	data = slices.Clone(data)
	slices.Reverse(data)
	return data
}
