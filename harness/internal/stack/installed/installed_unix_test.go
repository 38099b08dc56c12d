//go:build unix

package installed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFind(t *testing.T) {
	programs := []string{"x-server|y-server", "x-init"}
	for name, c := range map[string]struct {
		// files holds programs, and links written as "link>target".
		files, want, missing string
	}{
		"PATH comes first": {
			files: "path/x-server path/x-init v/9/bin/x-server v/9/bin/x-init", want: "path/x-server path/x-init",
		},
		"another name": {files: "path/y-server path/x-init", want: "path/y-server path/x-init"},
		"the highest version": {
			files: "v/9.6/bin/x-server v/9.6/bin/x-init v/15/bin/x-server v/15/bin/x-init",
			want:  "v/15/bin/x-server v/15/bin/x-init",
		},
		"versions are not mixed": {
			files: "path/x-init v/15/bin/x-server v/14/bin/x-server v/14/bin/x-init",
			want:  "v/14/bin/x-server v/14/bin/x-init",
		},
		"a link leads to the install": {
			files: "opt/x-server opt/x-init path/x-init path/x-server>opt/x-server", want: "opt/x-server opt/x-init",
		},
		"a wrapper is passed over": {
			files: "opt/wrapper opt/x-server opt/x-init path/x-server>opt/wrapper", want: "opt/x-server opt/x-init",
		},
		"a link keeps its name": {
			files: "opt/many path/x-init path/x-server>opt/many", want: "path/x-server path/x-init",
		},
		"sbin and bin": {files: "path/x-server bin/x-init", want: "path/x-server bin/x-init"},
		"a conda environment": {
			files: "home/micromamba/envs/a/bin/x-server home/micromamba/envs/a/bin/x-init",
			want:  "home/micromamba/envs/a/bin/x-server home/micromamba/envs/a/bin/x-init",
		},
		"not the working directory": {files: "x-server x-init", missing: "x-server or y-server is not installed"},
		"half an install":           {files: "path/x-server", missing: "x-init is not installed"},
	} {
		t.Run(name, func(t *testing.T) {
			top, err := filepath.EvalSymlinks(t.TempDir())
			require.NoError(t, err)
			t.Chdir(top)
			t.Setenv("PATH", ".::"+top+"/path")
			t.Setenv("HOME", top+"/home")
			for file := range strings.FieldsSeq(c.files) {
				file, target, isLink := strings.Cut(file, ">")
				require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
				if isLink {
					require.NoError(t, os.Symlink(top+"/"+target, file))
				} else {
					require.NoError(t, os.WriteFile(file, nil, 0o755))
				}
			}
			install, err := Package{Programs: programs, Dirs: []string{top + "/v/*/bin"}}.Find("")
			if c.missing != "" {
				assert.EqualError(t, err, c.missing)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, strings.ReplaceAll(strings.Join(install.Programs, " "), top+"/", ""))
		})
	}
}
