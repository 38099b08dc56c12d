package gotest

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// A test may fill the disk, and its violations must still be reported. So the wrapper fills its outcome file with
// zeros before the tests start, and later writes over them, which takes no more space.
const outcomeReserve = 32 << 10

func reserveOutcome(file string) error {
	return os.WriteFile(file, make([]byte, outcomeReserve), 0o600)
}

// saveOutcome shortens the outcome's lists if the disk has no room for them.
func saveOutcome(file string, o Outcome) error {
	if o.empty() {
		return os.Remove(file)
	}
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for {
		var data bytes.Buffer
		if err = gob.NewEncoder(&data).Encode(o); err == nil {
			_, err = f.WriteAt(data.Bytes(), 0)
		}
		if err == nil || len(o.Violations) <= 1 && len(o.Coverage.Looks) == 0 {
			return errors.Join(err, f.Close())
		}
		o.trim(max(len(o.Violations)/2, 1))
		o.Left, o.Coverage.Looks = sandbox.Left{}, nil
	}
}

// loadOutcome returns an empty outcome for a wrapper that was killed before it saved one.
func loadOutcome(file string) (o Outcome, _ error) {
	data, err := os.ReadFile(file)
	if err != nil || len(data) == 0 || data[0] == 0 {
		return o, err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&o); err != nil {
		return o, fmt.Errorf("read %s: %w", file, err)
	}
	return o, nil
}
