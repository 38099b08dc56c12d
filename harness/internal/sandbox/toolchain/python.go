package toolchain

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var python = toolchain{
	name:     "python",
	programs: []string{"python3", "python"},
	parts:    []string{"lib/python3*", "lib64/python3*", "lib/libpython3*", "lib/pypy3*"},
	hidden:   []string{"pip.conf", ".condarc", "condarc"},
	project: []string{
		"pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml",
		".pytest.toml", "conftest.py", "__init__.py", ".python-version", "uv.toml",
	},
	env: map[string]string{
		"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1",
	},
	caches: []string{".cache/pip", ".cache/uv", "Library/Caches/pip"},
	setup:  setupPython,

	inputs: []string{"/.pyenv/", "/lib/python3", "/lib/libpython3", "/pyvenv.cfg/", "/installs/python/", "/uv/python/"},
}

func setupPython(_ context.Context, b *builder, in install) error {
	var venvs []string
	if in.program != "" {
		active := filepath.Dir(filepath.Dir(in.program))
		venvs = append(venvs, active)
		if isVenv(active) {
			b.Env["VIRTUAL_ENV"] = active
		}
		hideMissingLandmarks(b, in.program)
	}
	if venv := os.Getenv("VIRTUAL_ENV"); filepath.IsAbs(venv) {
		venvs = append(venvs, venv)
	}
	for _, dir := range b.projectDirs() {
		venvs = append(venvs, filepath.Join(dir, ".venv"), filepath.Join(dir, "venv"))
	}
	for _, venv := range venvs {
		if !isVenv(venv) {
			continue
		}
		b.allowRead(venv)
		b.hideCredentials(filepath.Join(fspath.Resolve(venv), "pip.conf"))
		// A virtual environment uses the standard library of the install that made it.
		if program := filepath.Join(venv, "bin", "python"); fspath.Exists(program) {
			b.grant(program)
			hideMissingLandmarks(b, program)
		}
	}
	return nil
}

func isVenv(dir string) bool { return fspath.Exists(filepath.Join(dir, "pyvenv.cfg")) }

// hideMissingLandmarks hides the files that Python looks for around its executable to find its install, where they
// do not exist. Otherwise looking for them in a folder that is not granted would be a violation.
func hideMissingLandmarks(b *builder, program string) {
	hide := func(dir string, names ...string) {
		for _, name := range names {
			if landmark := filepath.Join(dir, name); !fspath.Exists(landmark) {
				addNew(&b.Hidden, landmark)
			}
		}
	}
	for _, path := range []string{program, fspath.Resolve(program)} {
		dir := fspath.Resolve(filepath.Dir(path))
		hide(dir, "../pyvenv.cfg", "pyvenv.cfg", "pybuilddir.txt", filepath.Base(path)+"._pth")
	}
	// Before lib/python3.12, it tries lib/python312.zip in every folder above.
	top := prefix(program)
	libraries, _ := fs.Glob(os.DirFS(top), "lib*/python3.*")
	for _, library := range libraries {
		for dir := filepath.Dir(top); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			hide(dir, strings.Replace(library, ".", "", 1)+".zip")
		}
	}
}
