package main

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	manual    = "manual"
	scheduled = "scheduled"

	// keepScheduled is how many scheduled backups stay. Manual ones all do.
	keepScheduled = 100
	stamp         = "20060102-150405.000000"
)

var (
	validID = regexp.MustCompile(`^(\d{8}-\d{6}\.\d{6})-(manual|scheduled)$`)

	errNoBackup = errors.New("no such backup")
	errDamaged  = errors.New("the backup is damaged")
)

type backup struct {
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	Created time.Time `json:"created"`
	Files   int       `json:"files"`
	Bytes   uint64    `json:"bytes"`
}

// store keeps backups as <time>-<kind>.zip. The folder is the only record, so
// there is no index to lose or to become outdated.
type store struct {
	vault *os.Root
	dir   string

	// mu keeps anyone from seeing a vault that is half restored.
	mu   sync.Mutex
	last time.Time
}

func (s *store) path(id string) string { return filepath.Join(s.dir, id+".zip") }

// finish waits for the current operation and lets no more start.
func (s *store) finish() { s.mu.Lock() }

func (s *store) every(ctx context.Context, interval time.Duration) {
	ticks := time.Tick(interval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			_, err := s.create(scheduled)
			if err == nil {
				err = s.prune()
			}
			if err != nil {
				log.Printf("scheduled backup: %v", err)
			}
		}
	}
}

func (s *store) create(kind string) (backup, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A coarse clock must not give two backups one name.
	now := time.Now().UTC().Truncate(time.Microsecond)
	if !now.After(s.last) {
		now = s.last.Add(time.Microsecond)
	}
	s.last = now
	id := now.Format(stamp) + "-" + kind
	if err := writeAtomically(s.path(id), func(w io.Writer) error { return archive(w, s.vault) }); err != nil {
		return backup{}, fmt.Errorf("back up the vault: %w", err)
	}
	log.Printf("made %s", id)
	return s.describe(id)
}

// ids lists the backups, newest first.
func (s *store) ids() ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, entry := range slices.Backward(entries) {
		if id, ok := strings.CutSuffix(entry.Name(), ".zip"); ok && validID.MatchString(id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (s *store) list() ([]backup, error) {
	ids, err := s.ids()
	backups := []backup{}
	for _, id := range ids {
		// One that is damaged, or was just pruned, must not hide the others.
		if b, err := s.describe(id); err == nil {
			backups = append(backups, b)
		}
	}
	return backups, err
}

func (s *store) prune() error {
	ids, err := s.ids()
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasSuffix(id, scheduled) })
	for _, id := range ids[min(len(ids), keepScheduled):] {
		err = errors.Join(err, os.Remove(s.path(id)))
	}
	return err
}

func (s *store) describe(id string) (backup, error) {
	b, z, err := s.open(id)
	if err != nil {
		return b, err
	}
	return b, z.Close()
}

func (s *store) open(id string) (backup, *zip.ReadCloser, error) {
	match := validID.FindStringSubmatch(id)
	if match == nil {
		return backup{}, nil, errNoBackup
	}
	created, err := time.Parse(stamp, match[1])
	if err != nil {
		return backup{}, nil, errNoBackup
	}
	z, err := zip.OpenReader(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return backup{}, nil, errNoBackup
	}
	if err != nil {
		return backup{}, nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	b := backup{ID: id, Kind: match[2], Created: created}
	for _, f := range z.File {
		if f.Mode().IsRegular() {
			b.Files++
			b.Bytes += f.UncompressedSize64
		}
	}
	return b, z, nil
}

func (s *store) restore(id string) (backup, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, z, err := s.open(id)
	if err != nil {
		return b, err
	}
	defer func() { _ = z.Close() }() // only read
	if err := extract(&z.Reader, s.vault); err != nil {
		return b, fmt.Errorf("restore %s: %w", id, err)
	}
	log.Printf("restored %s", id)
	return b, nil
}

// writeAtomically leaves either the whole file or none.
func writeAtomically(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
