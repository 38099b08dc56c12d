package words

import (
	"fmt"
	"strings"
)

// Hint suggests the known name of which an unknown one may be a typo. If there is none, it lists all known names.
func Hint(name string, known []string) string {
	if len(known) == 0 {
		return "there are none"
	}
	// No real name is this long, and the distance is quadratic.
	name = strings.ToLower(name[:min(len(name), 64)])
	best, least := "", -1
	for _, k := range known {
		if d := distance(name, strings.ToLower(k)); least < 0 || d < least || d == least && strings.HasPrefix(k, name) {
			best, least = k, d
		}
	}
	// One change turns any short name into another.
	if least <= max(1, len(best)/3) && 2*least < max(len(name), len(best)) {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "known: " + strings.Join(known, ", ")
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			d[i][j] = min(d[i-1][j]+1, d[i][j-1]+1, d[i-1][j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
