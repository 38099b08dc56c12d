package homes_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/platform/homes"
)

func setHome(t *testing.T, dir string) {
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	t.Setenv("FLEET_ROOT", "")
	t.Setenv("FLEET_OLD_LOGS_DIR", "")
}

func TestResolveTakesTheMostSpecificSettingAndCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	in := func(path string) string { return filepath.Join(dir, path) }
	for name, tt := range map[string]struct {
		prefix string
		env    map[string]string
		want   string
	}{
		"user's home":   {"", nil, "home/.fleet/old-logs"},
		"root":          {"", map[string]string{"FLEET_ROOT": in("root")}, "root/old-logs"},
		"own variable":  {"", map[string]string{"FLEET_ROOT": in("root"), "FLEET_OLD_LOGS_DIR": in("own")}, "own"},
		"relative":      {"", map[string]string{"FLEET_ROOT": "here"}, "here/old-logs"},
		"tilde":         {"", map[string]string{"FLEET_OLD_LOGS_DIR": "~/logs"}, "home/logs"},
		"prefix":        {"my-app", map[string]string{"MY_APP_ROOT": in("mine")}, "mine/old-logs"},
		"prefix's home": {"ACME", map[string]string{"FLEET_ROOT": in("root")}, "home/.acme/old-logs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(dir)
			setHome(t, in("home"))
			for key, value := range tt.env {
				t.Setenv(key, value)
			}
			paths, err := homes.Resolve(tt.prefix, "old-logs")
			require.NoError(t, err)
			assert.Equal(t, homes.Paths{"old-logs": in(tt.want)}, paths)
		})
	}
	made, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, made)
}

func TestResolveRefusesWhatItCannotPlace(t *testing.T) {
	setHome(t, t.TempDir())
	for _, name := range []string{"", "../x", "a/b", "a=b"} {
		_, err := homes.Resolve("", name)
		assert.ErrorContains(t, err, "may hold only", name)
	}
	_, err := homes.Resolve("./x", "a")
	assert.ErrorContains(t, err, "prefix")
	_, err = homes.Resolve("", "a-b", "a_b")
	assert.ErrorContains(t, err, "FLEET_A_B_DIR")

	setHome(t, "")
	_, err = homes.Resolve("", "old-logs")
	assert.ErrorContains(t, err, "set FLEET_OLD_LOGS_DIR or FLEET_ROOT")
}

func TestEndpointAnswersOnlyReads(t *testing.T) {
	call := func(method string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		homes.Paths{"vault": "/é x"}.ServeHTTP(reply, httptest.NewRequest(method, "/", nil))
		return reply
	}
	reply := call(http.MethodGet)
	assert.JSONEq(t, `{"paths": {"vault": "/é x"}}`, reply.Body.String())
	assert.Equal(t, "application/json", reply.Header().Get("Content-Type"))
	assert.Equal(t, http.StatusMethodNotAllowed, call(http.MethodPost).Code)
}
