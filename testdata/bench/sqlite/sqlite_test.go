// Package sqlite holds the work of the benchmark case test-sqlite.
package sqlite

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"
)

// TestCommits leaves SQLite's settings alone, so each commit waits for the disk.
func TestCommits(t *testing.T) {
	const commits = 500
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "test.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	if _, err := db.Exec("create table notes (id integer primary key, body text)"); err != nil {
		t.Fatal(err)
	}
	for id := range commits {
		if _, err := db.Exec("insert into notes values (?, 'a note')", id); err != nil {
			t.Fatal(err)
		}
	}
	var rows int
	if err := db.QueryRow("select count(*) from notes").Scan(&rows); err != nil || rows != commits {
		t.Fatal(rows, "rows", err)
	}
}
