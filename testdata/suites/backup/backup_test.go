// Package backup checks the example server from outside, as any suite would.
// The tests share one vault, so each restores what it changes.
package backup

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryReportedPathIsInTheRootOrTheSharedHome(t *testing.T) {
	inside := func(dir, path string) bool {
		rel, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(rel)
	}
	paths := get[struct{ Paths map[string]string }](t, "/api/paths").Paths
	for name, path := range paths {
		assert.True(t, inside(app.Root(), path) || inside(app.Home("models"), path), "%s is %s", name, path)
	}
	assert.Equal(t, app.Path("vault"), paths["vault"])
	assert.Equal(t, app.Home("backups"), paths["backups"])
	assert.Equal(t, app.Home("models"), paths["models"])
}

func TestServerIsHealthyAndServesItsPage(t *testing.T) {
	assert.Equal(t, "ok", get[struct{ Status string }](t, "/healthz").Status)
	assert.Contains(t, string(send(t, http.MethodGet, "/", nil, http.StatusOK)), "Back up now")
	assert.Contains(t, string(send(t, http.MethodGet, "/app.js", nil, http.StatusOK)), "api/")
}

func TestFilesAreListedWithTopicsFromTheModelsHome(t *testing.T) {
	onDisk, files := vault(t), get[[]file](t, "/api/files")
	assert.Len(t, files, len(onDisk))
	note := onDisk["projects/garden.md"]
	assert.Contains(t, files, file{
		Path: "projects/garden.md", Bytes: len(note), Topics: []string{"tomatoes", "compost", "frost"},
	})
	assert.FileExists(t, filepath.Join(app.Home("models"), fmt.Sprintf("%x.json", sha256.Sum256([]byte(note)))))
}

func TestManualBackupIsListedAndKeptInItsHome(t *testing.T) {
	b := backUp(t)
	assert.Equal(t, "manual", b.Kind)
	assert.Equal(t, len(vault(t)), b.Files)
	assert.Contains(t, get[[]backup](t, "/api/backups"), b)
	assert.FileExists(t, filepath.Join(app.Home("backups"), b.ID+".zip"))
}

func TestRestoreUndoesEditsDeletionsAndAdditions(t *testing.T) {
	before, b := vault(t), backUp(t)
	write(t, "welcome.md", "overwritten")
	write(t, "à faire.md", "added")
	require.NoError(t, os.RemoveAll(app.Path("vault", "projects")))
	write(t, "projects", "a file where a folder was")
	require.NoError(t, os.MkdirAll(app.Path("vault", "new", "empty"), 0o755))

	restore(t, b.ID, http.StatusOK)
	assert.Equal(t, before, vault(t))
	assert.NoDirExists(t, app.Path("vault", "new"))
}

func TestBackupsAndTheScheduleSurviveARestart(t *testing.T) {
	original, first := vault(t), backUp(t)
	write(t, "draft.md", "written before the restart")
	edited, url := vault(t), app.BaseURL()

	require.NoError(t, app.Restart(t.Context()))
	assert.Equal(t, url, app.BaseURL())
	log, err := os.ReadFile(app.LogPath())
	require.NoError(t, err)
	assert.Contains(t, string(log), "stopped", "the old server should stop by itself on TERM")
	assert.Contains(t, get[[]backup](t, "/api/backups"), first)

	scheduled := nextScheduled(t)
	require.NoError(t, os.Remove(app.Path("vault", "draft.md")))
	restore(t, scheduled.ID, http.StatusOK)
	assert.Equal(t, edited, vault(t))
	restore(t, first.ID, http.StatusOK)
	assert.Equal(t, original, vault(t))
}

func TestRefusedRestoreLeavesTheVaultAlone(t *testing.T) {
	zipOf := func(last string) []byte {
		var data bytes.Buffer
		z := zip.NewWriter(&data)
		for _, name := range []string{"welcome.md", last} {
			w, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
			require.NoError(t, err)
			fmt.Fprint(w, "text of "+name)
		}
		require.NoError(t, z.Close())
		return data.Bytes()
	}
	before, good := vault(t), backUp(t)
	const id = "20000101-000000.000000-manual"
	planted := filepath.Join(app.Home("backups"), id+".zip")

	for name, data := range map[string][]byte{
		"not an archive":        []byte("junk"),
		"a changed byte":        bytes.Replace(zipOf("b.md"), []byte("text of b"), []byte("text of c"), 1),
		"a name that leads out": zipOf("../outside.md"),
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, os.WriteFile(planted, data, 0o644))
			restore(t, id, http.StatusUnprocessableEntity)
			assert.Contains(t, get[[]backup](t, "/api/backups"), good)
			require.NoError(t, os.Remove(planted))
		})
	}
	restore(t, id, http.StatusNotFound)
	restore(t, "..%2Fvault%2Fwelcome.md", http.StatusNotFound)
	send(t, http.MethodPost, "/api/backups/"+good.ID+"/restore", http.Header{"Sec-Fetch-Site": {"cross-site"}},
		http.StatusForbidden)

	assert.Equal(t, before, vault(t))
	assert.NoFileExists(t, app.Path("outside.md"))
}
