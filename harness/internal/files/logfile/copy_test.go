package logfile

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
)

func logWith(t *testing.T, text string) File {
	t.Helper()
	log, err := Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	_, err = log.WriteString(text)
	require.NoError(t, err)
	return log
}

func TestACopyStopsWhenItsReaderHasGone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	copied := 0
	err := logWith(t, strings.Repeat("line\n", chunkBytes)).CopyTo(ctx, writerFunc(func(data []byte) error {
		copied += len(data)
		cancel()
		return nil
	}))
	require.ErrorIs(t, err, context.Canceled)
	assert.LessOrEqual(t, copied, chunkBytes)
}

func TestATailMasksAValueThatItCuts(t *testing.T) {
	mask.Add("TOKEN", "s3cr3t-t0ken")
	rest := strings.Repeat(".", tailBytes-len("t0ken"))
	assert.Equal(t, mask.Mark+rest, logWith(t, "s3cr3t-t0ken"+rest).Tail(0))
}
