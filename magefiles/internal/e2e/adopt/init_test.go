//go:build integration && linux

package adopt

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestInitOverwritesNothingAndFollowsNoLink(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Files(map[string]string{"go.mod": "module example.com/app\n", "scratch.yaml": "not: [valid"})
	w.Symlink(w.Path("~/absent"), "dev-ports.yaml")
	before := w.Snapshot("magefiles")
	w.Scratch("init").Expect(0, "kept   scratch.yaml", "kept   dev-ports.yaml", "wrote  magefiles/magefile.go")
	w.AssertUnchanged(before)
	before = w.Snapshot()
	w.Scratch("init").Expect(0).Lacks("wrote ")
	w.AssertUnchanged(before)
}

func TestInitFromACheckoutAsksNoProxyForTheToolkit(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	for name, files := range map[string]map[string]string{
		"no Go module": nil,
		"an older module": {
			"go.mod": "module example.com/app\n\ngo 1.24\n", "main.go": server, "main_test.go": serverTest,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			// A real proxy may answer 403 for an unpublished module, which stops go. A file proxy answers "not found".
			proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
				t.Errorf("the proxy was asked for %s", r.URL)
				reply.WriteHeader(http.StatusForbidden)
			}))
			defer proxy.Close()
			w.Env["GOPROXY"] = world.ModProxy(t) + "," + proxy.URL
			w.Files(files)
			assert.Contains(t, follow(t, w, w.Scratch("init")), "app: passed")
		})
	}
}

func TestTheStarterAppOfANodeOrRustRepoRunsAsWritten(t *testing.T) {
	t.Parallel()
	for tool, files := range map[string]map[string]string{
		"npm": {
			"package.json": `{"scripts": {"start": "node server.js", "test": "node --test"}}`,
			"server.js": `require("http").createServer((_, reply) => ` +
				`reply.end()).listen(process.env.PORT, "127.0.0.1")`,
			"a.test.js": `require("node:test")("adds", () => require("assert").equal(1 + 1, 2))`,
		},
		"cargo": {
			"Cargo.toml": "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/main.rs": `fn main() {
    let address = format!("127.0.0.1:{}", std::env::var("PORT").unwrap());
    for _ in std::net::TcpListener::bind(address).unwrap().incoming() {}
}`,
		},
	} {
		t.Run(tool, func(t *testing.T) {
			path := world.Need(t, tool)
			w := world.New(t)
			if tool == "cargo" {
				useRustup(w, path)
			}
			w.Files(files)
			// Offline, init cannot fetch what the magefile needs. The scratch command works without it.
			w.Env["GOMODCACHE"] = w.Mkdir(w.Dir + "/empty")
			w.Scratch("init").Expect(0, "failed above")
			w.Scratch("run", "app").Expect(0, "the app is up at http://127.0.0.1:")
			if tool == "npm" {
				w.Scratch("test", "node").Expect(0, "adds")
			}
		})
	}
}

// useRustup puts the toolchain behind a rustup proxy first on PATH, as the stand-in home has no rustup.
func useRustup(w *world.World, cargo string) {
	rustc := filepath.Join(filepath.Dir(cargo), "rustc")
	if out, err := exec.Command(rustc, "--print", "sysroot").Output(); err == nil {
		w.Env["PATH"] = strings.TrimSpace(string(out)) + "/bin:" + w.Env["PATH"]
	}
}

func TestInitWritesNothingOutsideItsCheckoutOrModule(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Files(map[string]string{
		"go.mod": "module example.com/app\n", "pkg/a.txt": "",
		"backend/go.mod": "module example.com/backend\n", "clone/.git": "",
		"clone/magefiles/go.mod": "module magefiles\n",
	})
	in := func(dir string) world.Result { return w.Do(world.Cmd{Args: []string{"scratch", "init"}, Dir: dir}) }
	w.Write("scratch.yaml", "")
	w.Scratch("init").Expect(0, "backend is a Go module of its own")
	in("pkg").Expect(0, "and run in "+w.Checkout+":").Lacks("wrote ")
	before := w.Snapshot("backend", "clone")
	in("backend").Expect(0, "wrote  scratch.yaml", "and run in "+w.Path("backend")+":")
	in("clone").Expect(0, "wrote  scratch.yaml", "and run in "+w.Path("clone")+":")
	w.AssertUnchanged(before)
	w.Scratch("init").Expect(0).Lacks("of its own")
}
