//go:build !unix

package suggest

import (
	"io/fs"
	"os"
)

func copyOwner(*os.File, fs.FileInfo) {}
