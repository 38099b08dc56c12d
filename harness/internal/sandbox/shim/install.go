package shim

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim/shimname"
)

// Dir is the directory of a cell that holds its shims.
func Dir(cell string) string { return filepath.Join(cell, shimDir) }

// Install copies this binary into the root, and adds the shims of a cell to its policy and its PATH.
func Install(root, cell string, p *guard.Policy, vars environ.Vars) error {
	p.Shims = Dir(cell)
	p.Path = append(p.Path, p.Shims)
	p.Grant.Read = append(p.Grant.Read, p.Shims)
	p.Grant.Write = append(p.Grant.Write, filepath.Join(cell, withheldDir), startingDir(cell))
	vars.Prepend(p.Shims)
	return CopySelf(filepath.Join(root, binaryFile))
}

// Link makes the shims of a cell, once its policy is final.
// They are hard links, because a shim must find its own name in os.Executable.
func Link(root, cell string, names []string, status guard.Status, p guard.Policy) error {
	err := errors.Join(os.Mkdir(Dir(cell), 0o700), os.Mkdir(filepath.Join(cell, withheldDir), 0o700),
		os.Mkdir(startingDir(cell), 0o700))
	for _, name := range names {
		err = errors.Join(err, os.Link(filepath.Join(root, binaryFile), filepath.Join(Dir(cell), shimname.File(name))))
	}
	c := config{Cell: cell, Status: status, Policy: p}
	return errors.Join(err, gobfile.Save(filepath.Join(Dir(cell), configFile), c))
}

func startingDir(cell string) string { return filepath.Join(cell, reexec.StartingFolder) }

// Stranded returns an error if a shim of a cell exited, with a message, before it could start its program.
func Stranded(cell string) error {
	return reexec.Stranded(startingDir(cell), "shim of a program", true)
}

// Withheld returns a line for each program that did not get some of a test's variables from the shims of a cell.
func Withheld(cell string) (lines []string) {
	entries, _ := os.ReadDir(filepath.Join(cell, withheldDir))
	variables := map[string][]string{}
	for _, entry := range entries {
		if at := strings.LastIndexByte(entry.Name(), '='); at > 0 {
			program := entry.Name()[:at]
			variables[program] = append(variables[program], entry.Name()[at+1:])
		}
	}
	for _, program := range slices.Sorted(maps.Keys(variables)) {
		lines = append(lines, program+" did not get "+strings.Join(variables[program], ", "))
	}
	return lines
}

// CopySelf copies the running binary to a new file.
func CopySelf(to string) error {
	self, err := reexec.Self()
	if err != nil {
		return err
	}
	src, err := os.Open(self)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}
