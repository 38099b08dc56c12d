package snapshot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// settle restores until the clock has moved on from every file's last change, so that all stamps count.
func settle(t *testing.T, d *Dir, image *Image) {
	require.Eventually(t, func() bool {
		err := d.Restore(t.Context(), image, "app")
		for _, s := range d.stamps {
			if s.changed == 0 {
				return false
			}
		}
		return err == nil
	}, time.Minute, time.Millisecond)
}

func TestARestoreReadsAndWritesOnlyWhatChanged(t *testing.T) {
	d := newDir(t, tempDir(t))
	d.HonoursAccessTimes = true
	large := strings.Repeat("0123456789abcdef", (pieceSize+chunkSize)/16)
	for _, name := range []string{"/changed", "/dir/unchanged"} {
		writeFile(t, d.Path+name, large)
	}
	image := save(t, d)
	if !*d.mappedWritesSetTimes && !d.watchesAccess {
		t.Skip("on this file system every file is compared")
	}
	settle(t, d, image)
	changed, unchanged := statOf(t, d.Path+"/changed"), statOf(t, d.Path+"/dir/unchanged")
	// A restore that compared the unchanged file with this would write it.
	file, err := os.OpenFile(image.file.Name(), os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	entries := image.index.Trees["app"].Entries
	_, err = file.WriteAt([]byte("damaged"), entries[len(entries)-1].Data[0].At)
	require.NoError(t, err)

	require.NoError(t, writeMapped(d.Path+"/changed", pieceSize+5))
	require.NoError(t, d.Restore(t.Context(), image, "app"))
	assert.Equal(t, unchanged, statOf(t, d.Path+"/dir/unchanged"))
	assert.Equal(t, changed.Ino, statOf(t, d.Path+"/changed").Ino, "it is mended in place")
	assert.True(t, large == read(t, d.Path+"/changed"))
}

func TestAWriteWithinTheTickOfTheRestoreIsUndone(t *testing.T) {
	d := newDir(t, tempDir(t))
	path := d.Path + "/file"
	writeFile(t, path, "old")
	image := save(t, d)
	// The clock of a newer kernel does not let this happen, so the stamp is made to be of a tick that is not over.
	writeFile(t, path, "new")
	info, err := os.Lstat(path)
	require.NoError(t, err)
	present, past := stampOf(info), stampOf(info)
	present.changed, past.changed = time.Now().Add(time.Hour).UnixNano(), time.Now().Add(-time.Hour).UnixNano()
	d.remember(image.index.Trees["app"], []stamp{past, present})
	assert.NotZero(t, d.stamps[0].changed)
	assert.Zero(t, d.stamps[1].changed, "a stamp of this tick must not count")

	for range 200 {
		require.NoError(t, d.Restore(t.Context(), image, "app"))
		require.Equal(t, "old", read(t, path))
		writeFile(t, path, "new")
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(0, image.index.Trees["app"].Entries[1].Modified)))
	}
}

func TestHolesStayHoles(t *testing.T) {
	d := newDir(t, tempDir(t))
	writeFile(t, d.Path+"/sparse", "start")
	require.NoError(t, os.Truncate(d.Path+"/sparse", 1<<30))
	image := save(t, d)
	require.NoError(t, os.Remove(d.Path+"/sparse"))
	require.NoError(t, d.Restore(t.Context(), image, "app"))
	st := statOf(t, d.Path+"/sparse")
	assert.EqualValues(t, 1<<30, st.Size)
	assert.Less(t, st.Blocks*512, int64(8<<20))
	assert.Less(t, statOf(t, image.file.Name()).Size, int64(8<<20))
}

func TestTextsAndLinksNameTheNewRootAndBinaryFilesStayAsTheyAre(t *testing.T) {
	top := tempDir(t)
	first, second := newDir(t, top+"/app-skaaaaaaaa"), newDir(t, top+"/app-skbbbbbbbb")
	writeFile(t, first.Path+"/config", "data = "+first.Path+"/data\n")
	writeFile(t, first.Path+"/pages", "\x00"+first.Path)
	require.NoError(t, os.Symlink(first.Path+"/config", first.Path+"/link"))
	image, err := Open(save(t, first).file.Name(), map[string]string{"app": "app-skbbbbbbbb"})
	require.NoError(t, err)
	defer image.Close()
	require.NoError(t, os.RemoveAll(first.Path))
	for range 2 {
		require.NoError(t, second.Restore(t.Context(), image, "app"))
		assert.Equal(t, "data = "+second.Path+"/data\n", read(t, second.Path+"/link"))
		assert.Equal(t, "\x00"+first.Path, read(t, second.Path+"/pages"))
		writeFile(t, second.Path+"/config", "changed")
	}
}

func TestAnImageThatIsCutShortDoesNotOpen(t *testing.T) {
	d := newDir(t, tempDir(t))
	writeFile(t, d.Path+"/file", "data")
	path := save(t, d).file.Name()
	for _, size := range []int64{statOf(t, path).Size - 1, blockSize, 0} {
		require.NoError(t, os.Truncate(path, size))
		_, err := Open(path, nil)
		assert.ErrorContains(t, err, "incomplete")
	}
}

func TestAChangeOfAnyByteOfAnImageIsFound(t *testing.T) {
	d := newDir(t, tempDir(t))
	writeFile(t, d.Path+"/file", "data")
	open := save(t, d)
	path := open.file.Name()
	whole := read(t, path)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	for at := range len(whole) {
		require.True(t, open.IsCurrent())
		_, err = file.WriteAt([]byte{whole[at] ^ 1}, int64(at))
		require.NoError(t, err)
		_, err = Open(path, nil)
		require.Error(t, err, "byte %d", at)
		require.False(t, open.IsCurrent(), "byte %d", at)
		_, err = file.WriteAt([]byte{whole[at]}, int64(at))
		require.NoError(t, err)
	}
}

func TestAnImageIsCurrentOnlyBetweenItsMakingAndItsExpiry(t *testing.T) {
	image, now := save(t, newDir(t, tempDir(t))), time.Now()
	for age, want := range map[time.Duration]bool{time.Hour: true, 25 * time.Hour: false, -time.Hour: false} {
		image.index.Origin.Made, image.index.Origin.Expires = now.Add(-age), now.Add(24*time.Hour-age)
		assert.Equal(t, want, image.IsCurrent(), age)
	}
}

func TestARootThatHasBecomeALinkIsLeftAlone(t *testing.T) {
	top := tempDir(t)
	d := newDir(t, top+"/root")
	image := save(t, d)
	writeFile(t, top+"/outside/file", "not ours")
	require.NoError(t, os.RemoveAll(d.Path))
	require.NoError(t, os.Symlink("outside", d.Path))
	assert.Error(t, d.Restore(t.Context(), image, "app"))
	assert.Error(t, d.Empty())
	assert.FileExists(t, top+"/outside/file")
}

func TestNumbersAreFoundAsWholeWordsInTexts(t *testing.T) {
	d := newDir(t, tempDir(t))
	for name, text := range map[string]string{
		"url": "http://127.0.0.1:15100/", "option": "-p15100", "longer": "115100 151001 15100a", "binary": "\x00 15100",
		filepath.Join(private, "log"): "15100",
	} {
		writeFile(t, filepath.Join(d.Path, name), text)
	}
	want := []Mention{{d.Path + "/option", 15100}, {d.Path + "/url", 15100}}
	assert.Equal(t, want, d.FindNumbers(t.Context(), []int{15100, 15101}))
}
