package fspath

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// LookPath finds a program as a child would: along the given PATH, or from dir
// if the name holds a separator. The result is absolute, with its links kept.
func LookPath(name, path, dir string) (string, error) {
	if strings.ContainsAny(name, "/"+separator) {
		return executable(Abs(dir, name))
	}
	for _, folder := range filepath.SplitList(path) {
		if folder == "" {
			continue
		}
		if found, err := executable(Abs(dir, filepath.Join(folder, name))); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("no program %q on PATH", name)
}

func executable(path string) (string, error) {
	if runtime.GOOS == "windows" {
		for _, ext := range []string{".exe", ".com", ".cmd", ".bat", ""} {
			if info, err := os.Stat(path + ext); err == nil && !info.IsDir() {
				return path + ext, nil
			}
		}
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", fmt.Errorf("no such program: %w", err)
	case info.IsDir() || info.Mode()&0o111 == 0:
		return "", fmt.Errorf("%s is not executable", path)
	}
	return path, nil
}
