// Package boolean holds the one rule by which a setting says on or off, in an environment variable or in a file.
// It imports nothing of this repository.
package boolean

import "strings"

// Parse reads 1, true, yes or on, and 0, false, no or off, in any case. For any other text, ok is false.
func Parse(text string) (on, ok bool) {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true, true
	case "0", "false", "no", "off":
		return false, true
	}
	return false, false
}
