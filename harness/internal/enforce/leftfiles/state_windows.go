package leftfiles

import (
	"fmt"
	"os"
)

// stateOf changes with an edit of a file. It is "" for a missing file.
func stateOf(path string) string {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return "directory"
	}
	return fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano())
}
