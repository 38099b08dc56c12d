package fspath

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
)

// Digest is a regular file's SHA-256 in hex, or "" if it cannot be read.
func Digest(path string) string {
	// Opening a FIFO would block.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
