package database

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

func TestAClientThatEndsAfterMakingACopyLeavesNoSecondOne(t *testing.T) {
	t.Parallel()
	databases, endings := map[string]bool{}, 3
	client := func(_ context.Context, _ string, input, output *os.File) error {
		for lines := bufio.NewScanner(input); lines.Scan(); {
			switch verb, word, _ := strings.Cut(lines.Text(), " "); verb {
			case "echo":
				fmt.Fprintln(output, word)
			case "drop":
				delete(databases, word)
			case "create":
				if databases[word] {
					fmt.Fprintln(output, "it exists")
				}
				databases[word] = true
				if endings--; endings >= 0 {
					return nil
				}
			}
		}
		return nil
	}
	s := &session{pool: &pool{
		scripts: &plan.Databases{Echo: "echo", Create: "create $COPY", Drop: "drop $COPY"},
		clone:   Clone{RunClient: client},
	}}
	made, err := s.pool.create(t.Context(), s)
	s.close()
	require.NoError(t, err)
	assert.Equal(t, []string{made.name}, slices.Collect(maps.Keys(databases)))
}
