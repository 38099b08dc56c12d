//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
)

const seedFiles = 20

func seedFile(root string, n int) (path, text string) {
	return fmt.Sprintf("%s/row-%d", root, n), strings.Repeat(fmt.Sprintln(root, n), 100)
}

// seed fills the root that the snapshot keeps.
func seed(targets []string) error {
	root := os.Getenv("SCRATCH_ROOT")
	_, err := lockLinks(root, targets)
	for n := range seedFiles {
		path, text := seedFile(root, n)
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
	}
	return err
}

func checkSeed() error {
	for n := range seedFiles {
		path, want := seedFile(os.Getenv("SEED_ROOT"), n)
		if got, err := os.ReadFile(path); err != nil {
			return err
		} else if string(got) != want {
			return fmt.Errorf("%s is not as it was seeded: %.80q", path, got)
		}
	}
	return nil
}

// reset changes both roots first. The next check finds what it has not put back.
func reset() error {
	app, err := harness.Attach()
	if err != nil {
		return err
	}
	changed, _ := seedFile(os.Getenv("SEED_ROOT"), 0)
	removed, _ := seedFile(os.Getenv("SEED_ROOT"), 1)
	err = errors.Join(os.WriteFile(changed, nil, 0o644), os.Remove(removed), os.Remove(app.Path("seed/note.txt")))
	if err != nil {
		return err
	}
	return app.Reset(context.Background())
}
