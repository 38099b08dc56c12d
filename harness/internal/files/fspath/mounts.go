package fspath

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A mount makes the directory top of a file system visible at the path point. parent is the id of the mount that holds
// point.
type mount struct{ id, parent, fileSystem, top, point, options string }

type mountTable []mount

// readMounts returns nothing on a system without /proc.
func readMounts() mountTable {
	if runtime.GOOS != "linux" {
		return nil
	}
	text, _ := os.ReadFile("/proc/self/mountinfo")
	return parseMounts(string(text))
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func parseMounts(text string) (table mountTable) {
	unescape := func(path string) string {
		if !strings.Contains(path, `\`) { // a run reads the table many times, and a Replacer is slow
			return path
		}
		return mountEscapes.Replace(path)
	}
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		fields, details := strings.Split(before, " "), strings.Split(after, " ")
		if len(fields) < 5 || len(details) < 3 {
			continue
		}
		fileSystem := fields[2]
		if strings.HasPrefix(details[0], "nfs") {
			fileSystem += " " + details[1] // different exports can share a device number, and each has the top /
		}
		table = append(table, mount{
			id: fields[0], parent: fields[1], fileSystem: fileSystem,
			top: unescape(fields[3]), point: unescape(fields[4]), options: details[2],
		})
	}
	return table
}

// holder returns the index of the mount through which path is reached, or -1. Like the kernel, it starts at / and
// enters the first mount that it meets, so it never finds a mount that a later mount hides.
func (table mountTable) holder(path string) int {
	var onTheWay []int
	for i, m := range table {
		if Within(path, m.point) {
			onTheWay = append(onTheWay, i)
		}
	}
	parentOf := func(i int) int {
		return slices.IndexFunc(table, func(m mount) bool { return m.id == table[i].parent && m.id != table[i].id })
	}
	slices.SortStableFunc(onTheWay, func(a, b int) int { return len(table[a].point) - len(table[b].point) })
	for at := -1; ; {
		next := slices.IndexFunc(onTheWay, func(i int) bool { return parentOf(i) == at })
		if next < 0 {
			return at
		}
		at = onTheWay[next]
	}
}

// otherNames returns the other paths at which dir, or something in dir, is mounted. The Name of each is its path within
// dir.
func (table mountTable) otherNames(dir string) (names []HomePart) {
	tops := []string{dir}
	for _, m := range table {
		if Below(m.point, dir) && !slices.Contains(tops, m.point) {
			tops = append(tops, m.point)
		}
	}
	for _, top := range tops {
		own := table.holder(top)
		if own < 0 {
			continue
		}
		inFileSystem := replacePrefix(top, table[own].point, table[own].top)
		for i, m := range table {
			var other HomePart
			switch {
			case i == own || m.fileSystem != table[own].fileSystem:
				continue
			case Within(inFileSystem, m.top):
				other = HomePart{Path: replacePrefix(inFileSystem, m.top, m.point), Name: top}
			case Within(m.top, inFileSystem):
				other = HomePart{Path: m.point, Name: replacePrefix(m.top, inFileSystem, top)}
			default:
				continue
			}
			// A later mount may cover either name.
			if !Within(other.Path, dir) && table.holder(other.Path) == i && table.holder(other.Name) == own {
				names = append(names, other)
			}
		}
	}
	return names
}

// replacePrefix replaces the leading directory from in path with to.
func replacePrefix(path, from, to string) string { return filepath.Join(to, path[len(from):]) }
