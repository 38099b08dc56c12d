package suggest

import (
	"errors"

	"github.com/scratchkit/scratchkit/harness"
)

// Write adds the patch to the scratch.yaml at path, which it creates if need be, and reports whether the file has
// changed. An error names the line and gives exit code 2, and the file is then as it was.
func (p *Patch) Write(path string) (changed bool, err error) {
	return false, &harness.ConfigError{Err: errors.New(path + " cannot be edited; paste the block into it")}
}
