// Package homes is the app's side of a scratch run: it finds the folders where
// an app keeps its state, and serves the endpoint that proves where they are.
//
// It uses only the standard library, so an app can ship with it.
package homes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_-]*$`)

// Paths maps each home's name to its absolute folder. Add the app's other state
// paths, such as a folder given by a flag, before serving it.
type Paths map[string]string

// Resolve finds the named homes. Each is the first of these that is set:
//
//	$<PREFIX>_<NAME>_DIR
//	$<PREFIX>_ROOT/<name>
//	~/.<prefix>/<name>
//
// An empty prefix means FLEET. In a variable, letters are upper-cased and -
// becomes _. Resolve creates nothing, so that an app can report a wrong home
// before it has written there.
func Resolve(prefix string, names ...string) (Paths, error) {
	prefix = cmp.Or(prefix, "FLEET")
	if !validName.MatchString(prefix) {
		return nil, fmt.Errorf("homes: prefix %q may hold only letters, digits, - and _", prefix)
	}
	paths, owners := Paths{}, map[string]string{}
	for _, name := range names {
		if !validName.MatchString(name) {
			return nil, fmt.Errorf("homes: name %q may hold only letters, digits, - and _", name)
		}
		own, root := variable(prefix, name, "dir"), variable(prefix, "root")
		if other, ok := owners[own]; ok && other != name {
			return nil, fmt.Errorf("homes: %q and %q both give the variable %s; rename one", other, name, own)
		}
		owners[own] = name

		dir := os.Getenv(own)
		if dir == "" {
			dir = filepath.Join(cmp.Or(os.Getenv(root), "~/."+strings.ToLower(prefix)), name)
		}
		dir, err := absolute(dir)
		if err != nil {
			return nil, fmt.Errorf("homes: find %q: %w; set %s or %s to an absolute path", name, err, own, root)
		}
		paths[name] = dir
	}
	return paths, nil
}

// ServeHTTP is the paths endpoint. It answers {"paths": {"<name>": "<path>", ...}}.
// The reply shows the layout of the machine, so serve it only to trusted clients.
func (p Paths) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the paths endpoint is read-only", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(map[string]Paths{"paths": p}) // fails only if the client has gone
}

func variable(words ...string) string {
	return strings.ToUpper(strings.ReplaceAll(strings.Join(words, "_"), "-", "_"))
}

// absolute also expands ~, which service files and .env files leave as it is.
func absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, rest)
	}
	return filepath.Abs(path)
}
