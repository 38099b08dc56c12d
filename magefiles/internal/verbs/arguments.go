package verbs

import (
	"os"

	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// arguments puts the words of a variable before those of the command line,
// where the last of a repeated flag wins.
func arguments(variable string, args []string) ([]string, error) {
	first, err := words.Arguments(os.Getenv(variable))
	if err != nil {
		return nil, Usage("%s: %w", variable, err)
	}
	return append(first, args...), nil
}
