package environ

import (
	"os"
	"path/filepath"
	"strings"
)

// SavedGoSettings reads what `go env -w` wrote for the caller.
func SavedGoSettings() Vars {
	file := os.Getenv("GOENV")
	if dir, err := os.UserConfigDir(); file == "" && err == nil {
		file = filepath.Join(dir, "go", "env")
	}
	if file == "off" {
		return nil
	}
	data, _ := os.ReadFile(file) // most users have none
	return Parse(strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' }))
}
