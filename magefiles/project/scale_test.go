package project

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/internal/joined"
)

// generated returns a file with apps named a0, a1 and so on. keys gives the keys of app i of n.
func generated(n int, keys func(i, n int) string) string {
	var text strings.Builder
	text.WriteString("guard: env\napps:\n")
	for i := range n {
		fmt.Fprintf(&text, "  a%d: {%s}\n", i, keys(i, n))
	}
	return text.String()
}

func chain(i, n int) string {
	if i == n-1 {
		return "run: x"
	}
	return fmt.Sprintf("run: x, needs: a%d", i+1)
}

func cycle(i, n int) string { return fmt.Sprintf("run: x, needs: a%d", (i+1)%n) }

// Allocated bytes stand for work here, because they do not depend on the machine's load.
func TestDiagnoseGrowsWithTheSizeOfTheFile(t *testing.T) {
	t.Setenv("SCRATCH_BASE", t.TempDir())
	for name, c := range map[string]struct {
		keys  func(i, n int) string
		cause string
	}{
		"a chain": {chain, ""},
		"a chain that uses the address of its top": {func(i, n int) string {
			return chain(i, n) + ", init: x $A0_URL, env: {TOP: $A0_URL}"
		}, ""},
		"many apps above a chain": {func(i, n int) string { return chain(max(i, n/2), n) }, ""},
		"a cycle":                 {cycle, "in a cycle"},
		"a cycle at every app": {func(i, n int) string {
			return fmt.Sprintf("run: x, needs: [a%d, a0]", (i+1)%n)
		}, "in a cycle"},
		"a missing need at every app": {func(i, _ int) string { return fmt.Sprint("run: x, needs: b", i) }, "no app"},
	} {
		bytesPerApp := func(n int) float64 {
			p := load(t, generated(n, c.keys))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := p.Diagnose(t.Context())
			runtime.ReadMemStats(&after)
			if c.cause == "" {
				require.NoError(t, err, name)
			} else {
				require.ErrorContains(t, err, c.cause, name)
			}
			return float64(after.TotalAlloc-before.TotalAlloc) / float64(n)
		}
		assert.Less(t, bytesPerApp(400), 1.3*bytesPerApp(50), name)
	}
}

func TestALongCycleGivesOneShortError(t *testing.T) {
	errs := joined.Split(load(t, generated(1000, cycle)).Check())
	require.Len(t, errs, 1)
	assert.ErrorContains(t, errs[0], "scratch.yaml:1002: a999: needs.0: the apps need each other in a cycle: a0 -> ")
	assert.ErrorContains(t, errs[0], "a9 -> (985 more) -> a995 -> a996 -> a997 -> a998 -> a999 -> a0")
}

func BenchmarkDiagnose(b *testing.B) {
	for name, keys := range map[string]func(i, n int) string{"chain": chain, "cycle": cycle} {
		for _, n := range []int{2000, 20_000} {
			dir := folderWith(b, generated(n, keys))
			b.Run(fmt.Sprint(name, n), func(b *testing.B) {
				for b.Loop() {
					p, err := Load(dir)
					require.NoError(b, err)
					require.Equal(b, name == "cycle", p.Diagnose(b.Context()) != nil)
				}
			})
		}
	}
}
