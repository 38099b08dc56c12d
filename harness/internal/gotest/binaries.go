//go:build linux || darwin

package gotest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
)

// go caches what it compiles, but links every test binary again at every run that is not cached, and that is most of
// such a run's time. So go starts its linker through a copy of this binary, which keeps the results. They are named
// after the build ID that go gives the linker, which is go's own hash of all that goes into the link.
//
// A binary that the system's linker made is not kept, because go's hash does not cover the C libraries in it.

const (
	linkerRole = "link"
	// A package keeps this many binaries, such as one with -race and one without.
	binariesPerPackage = 2
	// The binaries of a checkout take at most this much space, and at most a tenth of their file system.
	binariesLimit = 2 << 30
)

func init() { reexec.Play(linkerRole, link) }

// linkerFlags returns the flags of go test that keep its binaries. The shell spares the compiler and the other tools
// the start of a Go program.
func linkerFlags() []string {
	linker := wrapperName + " " + strings.Join(reexec.Args(linkerRole), " ")
	return []string{`-toolexec=/bin/sh -c 'case $1:$2 in */link:-o) exec ` + linker + ` "$@";; esac; exec "$@"' sh`}
}

// link gets the linker's command, which starts with: link -o FILE.
func link(args []string) (int, error) {
	dir, out := os.Getenv(binariesVariable), args[2]
	// go's own flag comes before any from -ldflags.
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-buildid=") })
	if i < 0 || strings.Count(args[i], "/") != 3 {
		return runLinker(args)
	}
	kept := filepath.Join(dir, shortHash(os.Getenv("TOOLEXEC_IMPORTPATH"))+"-"+shortHash(args[i]))
	if program := loadBinary(kept); program != nil {
		return 0, os.WriteFile(out, program, 0o777)
	}
	// The linker leaves go.o in this directory only if it hands the link over to the system's linker.
	objects := out + ".objects"
	if err := os.Mkdir(objects, 0o700); err != nil {
		return 1, err
	}
	code, err := runLinker(slices.Insert(args, 1, "-tmpdir="+objects))
	if code == 0 && err == nil && !fspath.Exists(filepath.Join(objects, "go.o")) {
		_ = keepBinary(out, kept) // the next run links it again
	}
	return code, err
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}

func runLinker(args []string) (int, error) {
	result, err := command.Run(context.Background(), inProcessRunner(), command.Cmd{
		Args: args, Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr,
	})
	if err != nil || result.Signal != 0 {
		return 1, cmp.Or(err, result.Err())
	}
	return result.Code, nil
}

// A kept file is the binary and then its checksum. So one that a crash of the machine has cut short is never run.
func checksum(program []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(program))
}

// loadBinary returns nil if the file is missing or damaged.
func loadBinary(path string) []byte {
	data, _ := os.ReadFile(path)
	end := len(data) - crc32.Size
	if end <= 0 || !bytes.Equal(data[end:], checksum(data[:end])) {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // this only sets the order in which files are removed
	return data[:end]
}

// keepBinary keeps nothing on a file system that is nearly full, because the tests need the space.
func keepBinary(from, to string) error {
	dir := filepath.Dir(to)
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	block := uint64(disk.Bsize)
	limit := min(binariesLimit, disk.Blocks*block/10)
	if disk.Bavail*block < 2*limit {
		return nil
	}
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "draft-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // the draft is left only after a failure
	_, err = draft.Write(program)
	_, sumErr := draft.Write(checksum(program))
	if err := errors.Join(err, sumErr, draft.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft.Name(), to), trimBinaries(dir, int64(limit)))
}

// trimBinaries removes the files that were used longest ago. The drafts of killed runs count as one package's.
func trimBinaries(dir string, limit int64) error {
	entries, err := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info() // fails if another run was quicker
		if err == nil && strings.Contains(entry.Name(), "-") {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	counts := map[string]int{}
	for _, file := range files {
		owner, _, _ := strings.Cut(file.Name(), "-")
		isBeingWritten := owner == "draft" && time.Since(file.ModTime()) < time.Minute
		if counts[owner]++; isBeingWritten || counts[owner] <= binariesPerPackage && file.Size() <= limit {
			limit -= file.Size()
		} else {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, file.Name())))
		}
	}
	return err
}
