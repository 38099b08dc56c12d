//go:build unix

package homes_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/scratchkit/scratchkit/platform/homes"
)

func Example() {
	// A scratch run sets these before it starts the app.
	_ = os.Setenv("NOTES_ROOT", "/srv/notes")
	_ = os.Setenv("NOTES_MODELS_DIR", "/srv/cache")

	paths, err := homes.Resolve("NOTES", "backups", "models")
	if err != nil {
		log.Fatal(err)
	}
	paths["vault"] = "/srv/vault"
	mux := http.NewServeMux()
	mux.Handle("/api/paths", paths)

	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/api/paths", nil))
	fmt.Print(reply.Body)
	// Output: {"paths":{"backups":"/srv/notes/backups","models":"/srv/cache","vault":"/srv/vault"}}
}
