package snapshot

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// maxText bounds the files that are read into memory and searched.
const maxText = 16 << 20

// readText returns nil for a file that is too large or has a zero byte. Such a file may have checksums, so it must
// never be rewritten.
func readText(f *os.File, size int64) ([]byte, error) {
	if size > maxText {
		return nil, nil
	}
	var text []byte
	// The first block is enough to reject most binary files.
	for _, n := range slices.Compact([]int64{min(size, blockSize), size}) {
		text = make([]byte, n)
		if _, err := f.ReadAt(text, 0); err != nil || bytes.IndexByte(text, 0) >= 0 {
			return nil, err
		}
	}
	return text, nil
}

// Mention is a number that is written in a text file.
type Mention struct {
	Path   string
	Number int
}

// FindNumbers returns where the numbers occur, as whole words, in the directory's text files.
// It passes over what it cannot read.
func (d *Dir) FindNumbers(ctx context.Context, numbers []int) (found []Mention) {
	_ = filepath.WalkDir(d.Path, func(path string, file fs.DirEntry, err error) error {
		if path == filepath.Join(d.Path, d.Private) {
			return filepath.SkipDir
		} else if err != nil || !file.Type().IsRegular() {
			return ctx.Err()
		}
		text := readTextFile(path)
		for _, number := range numbers {
			if holdsWord(text, strconv.Itoa(number)) {
				found = append(found, Mention{path, number})
			}
		}
		return ctx.Err()
	})
	return found
}

func readTextFile(path string) (text []byte) {
	f, err := openFile(path, os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil {
		text, _ = readText(f, info.Size())
	}
	return text
}

func holdsWord(text []byte, word string) bool {
	for from := 0; ; {
		i := bytes.Index(text[from:], []byte(word))
		if i < 0 {
			return false
		}
		start := from + i
		from = start + len(word)
		// A letter before it may be an option, as in -p5432.
		before, _ := utf8.DecodeLastRune(text[:start])
		after, _ := utf8.DecodeRune(text[from:])
		if !unicode.IsDigit(before) && !unicode.In(after, unicode.Digit, unicode.Letter) {
			return true
		}
	}
}
