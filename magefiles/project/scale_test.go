package project

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Allocations stand for work here, because they do not depend on the machine's load.
func TestCheckGrowsWithTheSizeOfTheFile(t *testing.T) {
	allocationsPerNeed := func(apps int) float64 {
		text, names := "apps:\n", []string{}
		for i := range apps {
			text += fmt.Sprintf("  a%d: {run: x, needs: [%s]}\n", i, strings.Join(names, ", "))
			names = append(names, fmt.Sprint("a", i))
		}
		p, err := Load(folderWith(t, text))
		require.NoError(t, err)
		return testing.AllocsPerRun(1, func() { require.NoError(t, p.Check()) }) / float64(apps*(apps-1)/2)
	}
	assert.Less(t, allocationsPerNeed(60), 1.3*allocationsPerNeed(15))
}
