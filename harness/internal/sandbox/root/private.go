package root

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// CheckPrivate fails if a link has taken the place of a root or of its private directory. An app can put one there,
// so call it before any use of a path in that directory, once the app has run.
func CheckPrivate(root string) error {
	if err := CheckNoLink(root); err != nil {
		return err
	}
	return CheckNoLink(filepath.Join(root, Private))
}

// CheckNoLink fails if a directory that the harness made is now a link. One that is missing leads nowhere, and passes.
func CheckNoLink(dir string) error {
	// A junction on Windows is irregular.
	if info, err := os.Lstat(dir); err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
		return fmt.Errorf("%s has been replaced with a link, which is not followed; make the app leave it alone", dir)
	}
	return nil
}
