package gotest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// Coverage is what limits the meaning of a package's pass.
//
// go starts no wrapper for a package whose pass is cached, and its cache keeps nothing that a wrapper could add. So
// the wrapper saves the Coverage in a file of the checkout's cache, and names that file in the test log. go then
// reuses the pass only while the file is unchanged. A missing file stands for the zero value.
type Coverage struct {
	// Ignored counts the accesses that `ignore` refused.
	Ignored int `json:",omitempty"`
	// Looks are the paths in the real home that read as missing.
	Looks []guard.Written `json:",omitempty"`
	// Unset names the environment variables that the tests asked for and did not have.
	Unset []string `json:",omitempty"`
	// Skipped is set if TestMain ran no test, or if the output shows every test as skipped.
	Skipped bool `json:",omitempty"`
}

func (c Coverage) empty() bool { return c.Ignored+len(c.Looks)+len(c.Unset) == 0 && !c.Skipped }

func coverageFile(dir, importPath string) string {
	sum := sha256.Sum256([]byte(importPath))
	return filepath.Join(dir, hex.EncodeToString(sum[:16]))
}

// save leaves a file that has the same content alone, so that the passes that depend on it stay cached.
func (c Coverage) save(file string) error {
	if c.empty() {
		return os.RemoveAll(file)
	}
	data, err := json.Marshal(c)
	if old, _ := os.ReadFile(file); err != nil || bytes.Equal(old, data) {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), "draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file)
}

func loadCoverage(file string) (c Coverage, _ error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	err = json.Unmarshal(data, &c)
	return c, err
}
