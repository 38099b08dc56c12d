// Package ci holds the rule that no test may skip in CI. Unlike world, importing it has no side effects.
package ci

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Skip skips the test, or fails it in CI. It reads the variable CI as the toolkit does.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	value := strings.ToLower(strings.TrimSpace(os.Getenv("CI")))
	if !slices.Contains([]string{"", "0", "false", "no", "off"}, value) {
		t.Fatalf("CI may not skip: "+format, args...)
	}
	t.Skipf(format, args...)
}
