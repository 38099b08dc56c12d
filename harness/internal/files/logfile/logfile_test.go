package logfile

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
)

func newLog(t *testing.T, text string) File {
	t.Helper()
	f, err := Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	fmt.Fprint(f, text)
	return f
}

func TestTheTailIsShortAndStartsWhereItIsTold(t *testing.T) {
	f := newLog(t, "earlier\n")
	from := f.End()
	assert.Empty(t, f.Tail(from))
	fmt.Fprint(f, "later\n")
	assert.Equal(t, "later", f.Tail(from))

	fmt.Fprint(f, strings.Repeat("line\n", 5000), "last")
	assert.Equal(t, strings.Repeat("line\n", tailLines-1)+"last", f.Tail(from))
	fmt.Fprint(f, strings.Repeat("x", 1<<20))
	assert.Len(t, f.Tail(from), tailBytes)
}

func TestAReaderStartsOverWhenTheLogIsTruncated(t *testing.T) {
	f := newLog(t, "a long first boot\n")
	from := f.End()
	require.NoError(t, os.WriteFile(f.Name(), []byte("new\n"), 0o600))
	text, err := io.ReadAll(f.From(from))
	require.NoError(t, err)
	assert.Equal(t, "new\n", string(text))
	assert.Equal(t, "new", f.Tail(from))
}

func TestAStreamPassesEverythingBeforeItStops(t *testing.T) {
	f, got := newLog(t, "first\n"), new(strings.Builder)
	stop := f.Stream(func(text []byte) error {
		got.Write(text)
		return nil
	})
	rest := strings.Repeat("more\n", 100_000)
	fmt.Fprint(f, rest)
	stop()
	assert.Equal(t, len("first\n"+rest), got.Len())
}

func TestAStalledReaderCannotHangTheStop(t *testing.T) {
	stalled, resume := make(chan struct{}, 1), make(chan struct{})
	defer close(resume)
	stop := newLog(t, "text").Stream(func([]byte) error {
		stalled <- struct{}{}
		<-resume
		return nil
	})
	stop()
	assert.Len(t, stalled, 1)
}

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

func lastLines(t *testing.T, log File, count int) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, log.LastLines(count).CopyTo(t.Context(), &text))
	return text.String()
}

func TestLastLines(t *testing.T) {
	long := strings.Repeat("x", 2*chunkBytes) + "\n"
	for _, c := range []struct {
		text  string
		count int
		want  string
	}{
		{"", 3, ""},
		{"a\nb\nc\n", 0, ""},
		{"a\nb\nc\n", 2, "b\nc\n"},
		{"a\nb\nunfinished", 2, "b\nunfinished"},
		{"a\n\n\n", 2, "\n\n"},
		{"a\nb\n", 3, "a\nb\n"},
		{"a\n" + long + "b\n", 2, long + "b\n"},
	} {
		assert.Equal(t, c.want, lastLines(t, logWith(t, c.text), c.count), "%d of %.20q", c.count, c.text)
	}
}

func TestLastLinesShowsNoPartOfAValueOfSeveralLines(t *testing.T) {
	const key = "first part\nsecond part\nthird part"
	mask.Add("KEY", key)
	text := lastLines(t, logWith(t, "earlier\nkey: "+key+"\nlater\n"), 2)
	assert.NotContains(t, text, "part")
	assert.NotContains(t, text, "earlier")
	assert.Contains(t, text, mask.Mark+"\nlater\n")
}

func TestAMarkSeparatesBootsOnALineOfItsOwn(t *testing.T) {
	log := logWith(t, "build\n")
	for _, output := range []string{"one\n", "two", "three\n"} {
		log.MarkBoot()
		fmt.Fprint(log, output)
	}
	assert.Regexp(t, `^build\none\n--- boot 2, at [\d:]+ ---\ntwo\n--- boot 3, at [\d:]+ ---\nthree$`, log.Tail(0))
}
