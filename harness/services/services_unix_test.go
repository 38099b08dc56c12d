//go:build integration && unix

package services

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onlyOnPath makes a program that prints a line the only one on PATH.
func onlyOnPath(t *testing.T, name, line string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\necho '"+line+"'\n"), 0o755))
	t.Setenv("PATH", filepath.Dir(path))
	return path
}

func TestMariaDBIsNotTakenForMySQL(t *testing.T) {
	for line, isMySQL := range map[string]bool{
		"mysqld  Ver 9.6.0 for Linux on x86_64 (conda-forge)":                   true,
		"mysqld  Ver 8.0.39-0ubuntu0.24.04.2 for Linux on x86_64 ((Ubuntu))":    true,
		"mysqld  Ver 10.11.19-MariaDB-0+deb12u1 for debian-linux-gnu on x86_64": false,
	} {
		path := onlyOnPath(t, "mysqld", line)
		found, _ := MySQL("db").Software.Find()
		assert.Equal(t, isMySQL, found == path, line)
	}
}

func TestS3IsMinIOOnlyWhereThatIsInstalled(t *testing.T) {
	path := onlyOnPath(t, "minio", "")
	assert.Equal(t, "minio", S3("a").Run[0])
	require.NoError(t, os.Remove(path))
	if _, err := builtIn("minio", "a", nil).Software.Find(); err != nil {
		assert.Equal(t, []string{"garage"}, S3("a").Software.Conda)
	}
}
