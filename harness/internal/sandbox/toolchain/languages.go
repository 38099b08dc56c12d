package toolchain

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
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

// hideMissingLandmarks hides the files that Python looks for around its executable to find its install, where they do
// not exist. Otherwise looking for them in a directory that is not granted would be a violation.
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
	// Before lib/python3.12, it tries lib/python312.zip in every directory above.
	top := prefix(program)
	libraries, _ := fs.Glob(os.DirFS(top), "lib*/python3.*")
	for _, library := range libraries {
		for dir := filepath.Dir(top); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			hide(dir, strings.Replace(library, ".", "", 1)+".zip")
		}
	}
}

var rust = toolchain{
	name:     "rust",
	programs: []string{"cargo", "rustc", "rustdoc"},
	parts:    []string{"lib/rustlib", "lib/librustc_driver*", "lib/libstd-*", "lib/libLLVM*"},
	project:  []string{"Cargo.toml", ".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml"},
	env: map[string]string{
		"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0", "CARGO_CACHE_AUTO_CLEAN_FREQUENCY": "never",
	},
	caches: []string{".cargo/registry", ".cargo/git"},
	setup:  setupRust,

	processes: []string{"cargo", "rustc", "rustup"},
	inputs:    []string{"/.rustup/", "/.cargo/bin/", "/.cargo/registry/"},
	alsoFixes: func(v guard.Violation) bool {
		// Cargo makes its target directory under a longer name, then renames it.
		return v.Op == guard.Write && v.Process == "cargo" && strings.Contains(filepath.ToSlash(v.Target), "/target")
	},
}

func setupRust(_ context.Context, b *builder, in install) error {
	if rustup := callerDir("RUSTUP_HOME", ".rustup"); in.shimmed && fspath.Exists(rustup) && !b.tooBroad(rustup) {
		b.Env["RUSTUP_HOME"] = rustup
		b.Env["RUSTUP_TOOLCHAIN"] = prefix(in.program)
		b.allowRead(filepath.Join(rustup, "settings.toml"))
	}
	// Cargo rebuilds a dependency whose path has changed, so its home is kept too.
	top, err := b.cacheDir("rust")
	if err != nil {
		return err
	}
	b.Env["CARGO_HOME"] = filepath.Join(top, "cargo")
	// A test that builds a crate in its temporary directory expects the output there.
	if !b.unnamed || b.projectHas("Cargo.toml") {
		b.Env["CARGO_TARGET_DIR"] = filepath.Join(top, "target")
	}
	// Only downloads are shared. Cargo unpacks them into the home that it is given.
	for _, name := range []string{"registry/index", "registry/cache", "git/db"} {
		downloads := filepath.Join(callerDir("CARGO_HOME", ".cargo"), name)
		if !fspath.Exists(downloads) {
			continue
		}
		if err := b.link(top, filepath.Join("cargo", name), downloads); err != nil {
			return err
		}
		b.allowRead(downloads)
		addNew(&b.Ignore.Write, downloads)
	}
	return nil
}

var java = toolchain{
	name:     "java",
	programs: []string{"java", "javac"},
	parts:    []string{"lib/modules", "lib/jvm.cfg", "lib/server", "lib/libj*", "jre/lib", "release"},
	hidden:   []string{"conf/management/jmxremote.password"},
	project:  []string{".java-version", ".sdkmanrc", ".mvn", "pom.xml", "settings.gradle", "settings.gradle.kts"},
	caches:   []string{".m2/repository", ".gradle/caches", ".java/fonts"},
	setup:    setupJava,

	processes: []string{"java", "javac"},
	inputs:    []string{"/candidates/java/", "/installs/java/", "/.jenv/"},
}

func setupJava(_ context.Context, b *builder, in install) error {
	// The JVM ignores HOME and TMPDIR, and keeps its counters in /tmp whatever it is told.
	options := []string{"-Duser.home=" + b.req.Home, "-Djava.io.tmpdir=" + b.req.Tmp, "-XX:-UsePerfData"}
	for i, option := range options {
		if strings.ContainsAny(option, " \t\n\"'") {
			options[i] = fmt.Sprintf(`"%s"`, strings.ReplaceAll(option, `"`, `"'"'"`))
		}
	}
	b.Env["JAVA_TOOL_OPTIONS"] = strings.Join(options, " ")

	if home := os.Getenv("JAVA_HOME"); filepath.IsAbs(home) && fspath.Exists(filepath.Join(home, "bin", "java")) {
		b.Env["JAVA_HOME"] = home
		b.grant(filepath.Join(home, "bin", "java"))
	} else if in.program != "" && fspath.Exists(filepath.Join(prefix(in.program), "release")) {
		b.Env["JAVA_HOME"] = prefix(in.program)
	}
	return nil
}
