// Package gobfile passes a value to another copy of the running binary through a file. It uses gob, which unlike JSON
// keeps every byte of a path.
//
// Of this repository it may import only atomicfile.
package gobfile

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness/internal/files/atomicfile"
)

// Save writes value to a file that only its owner can read.
func Save(file string, value any) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(f).Encode(value), f.Close())
}

// Replace is like Save, for a file that other processes may be reading or writing.
func Replace(file string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return atomicfile.Write(file, data.Bytes())
}

// Load reads into value what Save or Replace wrote.
func Load(file string, value any) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := gob.NewDecoder(f).Decode(value); err != nil {
		return fmt.Errorf("read %s: %w", file, err)
	}
	return nil
}
