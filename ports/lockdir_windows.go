package ports

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// lockDir asks the system, as a scratch environment has its own variables.
func lockDir() string {
	shared, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0)
	if err != nil {
		shared = `C:\ProgramData`
	}
	return filepath.Join(shared, "scratchkit-ports")
}
