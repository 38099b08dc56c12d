// Package gobfile passes a value to another copy of the running binary through a file. It uses gob, which unlike JSON
// keeps every byte of a path.
//
// It imports no other package of this repository.
package gobfile

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
)

// Save writes value to a file that only its owner can read.
func Save(file string, value any) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(f).Encode(value), f.Close())
}

// Load reads into value what Save wrote.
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
