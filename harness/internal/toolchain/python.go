package toolchain

import (
	"context"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

var python = toolchain{
	name:     "python",
	programs: []string{"python3", "python"},
	parts:    []string{"lib/python3*", "lib64/python3*", "lib/libpython3*", "lib/pypy3*"},
	hidden:   []string{"pip.conf", ".condarc", "condarc"},
	project: []string{
		"pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml",
		"conftest.py", "__init__.py", ".python-version", "uv.toml",
	},
	env:   map[string]string{"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
	setup: setupPython,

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
		hideLandmarks(b, in.program)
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
		b.read(venv)
		include(&b.Hidden, filepath.Join(fspath.Resolve(venv), "pip.conf"))
		// A virtual environment borrows the standard library of the install that made it.
		if program := filepath.Join(venv, "bin", "python"); fspath.Exists(program) {
			b.grant(program)
		}
	}
	return nil
}

func isVenv(dir string) bool { return fspath.Exists(filepath.Join(dir, "pyvenv.cfg")) }

// hideLandmarks covers the absent files that Python looks for around its
// executable, which may stand in a folder that is not granted.
func hideLandmarks(b *builder, program string) {
	for _, path := range []string{program, fspath.Resolve(program)} {
		bin := fspath.Resolve(filepath.Dir(path))
		for _, name := range []string{"../pyvenv.cfg", "pyvenv.cfg", "pybuilddir.txt", filepath.Base(path) + "._pth"} {
			if landmark := filepath.Join(bin, name); !fspath.Exists(landmark) {
				include(&b.Hidden, landmark)
			}
		}
	}
}
