package project

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/dotenv"
)

// envFiles reads the key env_file and the files that it names. A later file wins over an earlier one.
func envFiles(to *map[string]string) shape {
	var names []string
	return texts(&names).then(func(at place, n *yamltree.Node) {
		*to = map[string]string{}
		for i, name := range names {
			if name == "" && n.Kind == yamltree.List && n.Items[i].Kind != yamltree.Scalar {
				continue // reported as no string
			}
			vars, err := at.p.envFile(name)
			maps.Copy(*to, vars)
			if err != nil && n.Kind == yamltree.List {
				at.down(strconv.Itoa(i)).invalid(n.Items[i], "%w", err)
			} else if err != nil {
				at.invalid(n, "%w", err)
			}
		}
	})
}

// envFile returns the variables of a dotenv file. A project reads each file once, when it is loaded.
func (p *Project) envFile(path string) (map[string]string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Dir, path)
	}
	if p.envFiles[path] == nil {
		p.envFiles[path] = sync.OnceValues(func() (map[string]string, error) { return dotenv.Read(path) })
	}
	return p.envFiles[path]()
}

// yieldToCaller removes the defaults of the variables that `pass` takes from the caller, if the caller has them.
func yieldToCaller(defaults map[string]string, pass []string) {
	for _, name := range pass {
		if _, isSet := os.LookupEnv(name); isSet {
			delete(defaults, name)
		}
	}
}
