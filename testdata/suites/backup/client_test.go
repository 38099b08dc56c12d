package backup

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
)

var (
	app *harness.App
	// No proxy, and no connection that a restart could leave dead.
	client = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
)

func TestMain(m *testing.M) {
	var err error
	if app, err = harness.Attach(); err != nil {
		fmt.Fprintf(os.Stderr, "this suite needs its server; run it with `go tool mage scratch:backup`: %v\n", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

type backup struct {
	ID, Kind string
	Created  time.Time
	Files    int
}

type file struct {
	Path   string
	Bytes  int
	Topics []string
}

func send(t *testing.T, method, path string, header http.Header, status int) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, app.BaseURL()+path, nil)
	require.NoError(t, err)
	request.Header = header
	reply, err := client.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	require.Equal(t, status, reply.StatusCode, "%s %s: %s", method, path, body)
	return body
}

func call[T any](t *testing.T, method, path string, status int) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(send(t, method, path, nil, status), &value))
	return value
}

func get[T any](t *testing.T, path string) T {
	t.Helper()
	return call[T](t, http.MethodGet, path, http.StatusOK)
}

func backUp(t *testing.T) backup {
	t.Helper()
	return call[backup](t, http.MethodPost, "/api/backups", http.StatusCreated)
}

func restore(t *testing.T, id string, status int) {
	t.Helper()
	send(t, http.MethodPost, "/api/backups/"+id+"/restore", nil, status)
}

// nextScheduled waits for a scheduled backup that starts after this call.
func nextScheduled(t *testing.T) backup {
	t.Helper()
	since := time.Now()
	for time.Since(since) < 30*time.Second {
		for _, b := range get[[]backup](t, "/api/backups") {
			if b.Kind == "scheduled" && b.Created.After(since) {
				return b
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	require.FailNow(t, "no scheduled backup in 30 s; the app needs a short schedule, such as 1s")
	return backup{}
}

// vault reads every file of the vault from the disk.
func vault(t *testing.T) map[string]string {
	t.Helper()
	files, dir := map[string]string{}, os.DirFS(app.Path("vault"))
	require.NoError(t, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(dir, name)
		files[name] = string(data)
		return err
	}))
	return files
}

func write(t *testing.T, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(app.Path("vault", name), []byte(text), 0o644))
}
