package reexec

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/process/reexec/early"
)

// These tell a copy that another program starts where to record that it is still starting. See package early.
const (
	StartingVariable = early.StartingVariable
	StartingFolder   = early.StartingFolder
	LinkFolder       = early.LinkFolder
)

// Stranded returns an error for a copy that recorded its start in dir and never reached its role. Call it when all
// copies have ended. With onlyIfPrinted it passes over a silent copy, for roles that are often killed on purpose.
func Stranded(dir, role string, onlyIfPrinted bool) error {
	entries, _ := os.ReadDir(dir) // without the directory there was no copy
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		output := strings.TrimSpace(string(data[max(0, len(data)-outputLimit):]))
		if output != "" || !onlyIfPrinted {
			return notArrived(role, "ended", output)
		}
	}
	return nil
}
