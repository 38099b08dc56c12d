package starter

import (
	"os"
	"path/filepath"
	"strings"
)

// above finds the folder, from dir up to the top of its git checkout, that has one of the files.
func above(dir string, names ...string) string {
	for first(dir, names...) == "" {
		if exists(dir, ".git") || dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func first(dir string, names ...string) string {
	for _, name := range names {
		if exists(dir, name) {
			return name
		}
	}
	return ""
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// read returns the text of a regular file of up to 1 MiB, and "" for anything else.
func read(dir, name string) string {
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

// list names the entries of a folder that end in suffix, relative to dir.
func list(dir, folder, suffix string) []string {
	entries, _ := os.ReadDir(filepath.Join(dir, folder))
	var names []string
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), suffix) {
			names = append(names, filepath.ToSlash(filepath.Join(folder, e.Name())))
		}
	}
	return names
}
