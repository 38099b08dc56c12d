//go:build !linux

package tree

import (
	"context"
	"io"
	"io/fs"
	"os"
)

func copyFile(_ context.Context, from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return create(to, info, func(f *os.File) error {
		_, err := io.Copy(f, source)
		return err
	})
}

// DataRanges returns the whole of a file, because holes are not looked for on this system.
func DataRanges(_ *os.File, info fs.FileInfo) []Range {
	if info.Size() == 0 {
		return nil
	}
	return []Range{{0, info.Size()}}
}

// CopyRange copies a part of source to an offset in target. It uses neither file's position.
func CopyRange(_ context.Context, source, target *os.File, r Range, to int64) error {
	_, err := io.Copy(io.NewOffsetWriter(target, to), io.NewSectionReader(source, r.Start, r.End-r.Start))
	return err
}
