//go:build !linux

package tree

import (
	"context"
	"io"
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
