package proc

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// lastPage returns a page of memory that is followed by an unreadable one, and its address.
func lastPage(t *testing.T) ([]byte, uint64) {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	require.NoError(t, unix.Mprotect(pages[size:], unix.PROT_NONE))
	return pages[:size], uint64(uintptr(unsafe.Pointer(&pages[0])))
}

func TestStringAtTheEndOfReadableMemory(t *testing.T) {
	page, address := lastPage(t)
	self, end := Memory(os.Getpid()), address+uint64(len(page))
	copy(page, strings.Repeat("x", len(page)-1))
	for _, length := range []int{0, 1, 255, 256, 257, 1000} {
		text, err := self.String(end-1-uint64(length), 1000)
		require.NoError(t, err)
		assert.Equal(t, strings.Repeat("x", length), text)
	}
	_, err := self.String(end-1-1001, 1000)
	assert.ErrorIs(t, err, unix.ENAMETOOLONG)

	page[len(page)-1] = 'x'
	_, err = self.String(end-10, 1000)
	assert.ErrorIs(t, err, unix.EFAULT)
	assert.ErrorIs(t, self.Read(end-4, make([]byte, 8)), unix.EFAULT, "half a read is no read")
}

func TestStringsReadsAListUpToItsNullPointer(t *testing.T) {
	page, address := lastPage(t)
	self := Memory(os.Getpid())
	copy(page[100:], "one\x00")
	native.PutUint64(page, address+100)
	native.PutUint64(page[8:], address+103)
	list, err := self.Strings(address)
	require.NoError(t, err)
	assert.Equal(t, []string{"one", ""}, list)

	list, err = self.Strings(0)
	require.NoError(t, err)
	assert.Empty(t, list)

	native.PutUint64(page[16:], address+uint64(len(page)))
	_, err = self.Strings(address)
	assert.ErrorIs(t, err, unix.EFAULT)

	huge := []byte(strings.Repeat("x", 200<<10) + "\x00")
	native.PutUint64(page[16:], uint64(uintptr(unsafe.Pointer(&huge[0]))))
	_, err = self.Strings(address)
	assert.ErrorIs(t, err, unix.E2BIG)
	runtime.KeepAlive(huge)
}

func TestMappingsLeadToAChildsExecutable(t *testing.T) {
	c := startChild(t, "wait")
	maps := Mappings(c.pid)
	first := slices.IndexFunc(maps, func(m Mapping) bool { return m.File == c.Path && m.Offset == 0 })
	require.GreaterOrEqual(t, first, 0)
	assert.False(t, maps[first].Writable)
	assert.True(t, slices.ContainsFunc(maps, func(m Mapping) bool { return m.File == c.Path && m.Writable }))
	magic := make([]byte, 4)
	require.NoError(t, Memory(c.pid).Read(maps[first].Start, magic))
	assert.Equal(t, "\x7fELF", string(magic))

	c.input.Close()
	require.NoError(t, c.Wait())
	assert.ErrorIs(t, Memory(c.pid).Read(maps[first].Start, magic), unix.ESRCH)
}

func TestStringsReadsEntriesInAnyOrderAndAcrossPages(t *testing.T) {
	memory, err := unix.Mmap(-1, 0, 4*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	address := uint64(uintptr(unsafe.Pointer(&memory[0])))
	const listAt = page - 12 // the second pointer lies on two pages
	want := []string{"later", "on two pages", "earlier", "next to it"}
	for i, at := range []int{3*page + 100, 3*page - 5, 2 * page, 2*page + 8} {
		copy(memory[at:], want[i])
		native.PutUint64(memory[listAt+8*i:], address+uint64(at))
	}
	list, err := Memory(os.Getpid()).Strings(address + listAt)
	require.NoError(t, err)
	assert.Equal(t, want, list)
}
