package shm

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnObjectThatReusesASlotReplacesItsRecord(t *testing.T) {
	const first, next = 7, 7 + 1<<15
	root := t.TempDir()
	require.NoError(t, AddObject(root, Segment, first))
	assert.True(t, OwnsObject(root, Segment, first))
	assert.False(t, OwnsObject(root, Segment, next), "another program's object in the same slot")
	assert.False(t, OwnsObject(root, Semaphores, first))

	require.NoError(t, AddObject(root, Segment, next))
	assert.True(t, OwnsObject(root, Segment, next))
	records, err := os.ReadDir(objectsDir(root))
	require.NoError(t, err)
	assert.Len(t, records, 1)
}
