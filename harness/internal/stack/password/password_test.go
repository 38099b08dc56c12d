package password

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

func TestRunsThatStartAtOnceGetOnePrivatePassword(t *testing.T) {
	base, checkout := root.Base(t.TempDir()), t.TempDir()
	load := func(checkout, app string) string {
		password, err := Load(t.Context(), base, checkout, app)
		assert.NoError(t, err)
		return password
	}
	got := make([]string, 8)
	var all sync.WaitGroup
	for i := range got {
		all.Go(func() { got[i] = load(checkout, "db") })
	}
	all.Wait()
	require.Len(t, slices.Compact(got), 1)
	assert.NotContains(t, []string{"", load(checkout, "cache"), load(t.TempDir(), "db")}, got[0])

	files, _ := filepath.Glob(filepath.Join(string(base), "*", "*", "passwords", "*", "password"))
	require.Len(t, files, 3)
	info, err := os.Stat(files[0])
	require.NoError(t, err)
	if runtime.GOOS != "windows" {
		assert.EqualValues(t, 0o600, info.Mode().Perm())
	}
}

func TestThePasswordGoesWhereEachFormOfDSNHasIt(t *testing.T) {
	for dsn, want := range map[string]string{
		"pg://root@h:$PORT/db?a=b":     "pg://root:${PASSWORD_URL}@h:$PORT/db?a=b",
		"redis://h:$PORT":              "redis://root:${PASSWORD_URL}@h:$PORT",
		"redis://h/0?mail=a@b":         "redis://root:${PASSWORD_URL}@h/0?mail=a@b",
		"root@tcp(h:$PORT)/db":         "root:${PASSWORD}@tcp(h:$PORT)/db",
		"pg://app:own@h/db":            "pg://app:own@h/db",
		"host=h password='$PASSWORD'":  "host=h password='$PASSWORD'",
		"jdbc:pg://h/?p=$PASSWORD_URL": "jdbc:pg://h/?p=$PASSWORD_URL",
	} {
		got, err := AddToDSN(dsn, "root", "")
		assert.NoError(t, err, dsn)
		assert.Equal(t, want, got)
	}
	for dsn, end := range map[string]string{"m://h": "h/?q=1", "m://h/db": "h/db?q=1", "m://h/?a=b": "h/?a=b&q=1"} {
		got, _ := AddToDSN(dsn, "root", "q=1")
		assert.Equal(t, "m://root:${PASSWORD_URL}@"+end, got)
	}
	for dsn, want := range map[string]string{
		"host=h user=root": "no known place",
		"jdbc:pg://h/db":   "no known place",
		"pg://app@h/db":    "give app one",
		"redis://:old@h":   "the key password sets",
		"mq://root:old@h":  "the key password sets",
	} {
		_, err := AddToDSN(dsn, "root", "")
		assert.ErrorContains(t, err, want, dsn)
	}
}

func TestAPasswordIsMaskedUnlessItIsAShortWord(t *testing.T) {
	Hide("db", "postgres")
	Hide("cache", "a long p@ssword")
	assert.Equal(t, "postgres -p *** u:***@h", mask.Text("postgres -p a long p@ssword u:a%20long%20p%40ssword@h"))
}
