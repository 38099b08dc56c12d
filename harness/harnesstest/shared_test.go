package harnesstest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLiveStackOfAShellIsNotTheRunsOwn(t *testing.T) {
	socket := t.TempDir() + "/control" // to dial it would fail
	t.Setenv("SCRATCH_CONTROL", socket)
	t.Setenv("SCRATCH_SHELL_CONTROL", socket)
	app, err := appOfRun("db")
	require.NoError(t, err)
	assert.Nil(t, app)
}
