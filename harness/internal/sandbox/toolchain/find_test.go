//go:build unix

package toolchain

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
)

func TestUnknownNameIsBlamedByIndex(t *testing.T) {
	require.NoError(t, Check([]string{"go", "rust", "node", "python", "java"}))
	var bad *keyerr.Error
	require.ErrorAs(t, Check([]string{"go", "ruby"}), &bad)
	assert.Equal(t, []string{"toolchains", "1"}, bad.Key)
	assert.ErrorContains(t, bad, `"ruby" is not a toolchain; choose from go, rust, node, python, java`)
}

func TestProjectFilesAreHiddenOnlyAboveTheCheckout(t *testing.T) {
	m := newMachine(t)
	kit := m.resolve()
	for name, want := range map[string]string{
		"go.work": "missing", "src/go.mod": "missing", ".git/config": "missing", "scratch.yaml": "missing",
		"src/app/go.mod": "yes", "src/other/go.mod": "violation", "package.json": "violation",
	} {
		assert.Equal(t, want, m.sees(kit, guard.Read, name), name)
	}
	assert.Equal(t, "violation", m.sees(kit, guard.Write, "go.work"))
	assert.Equal(t, "missing", m.sees(m.resolve("node"), guard.Read, "package.json"))
	assert.Empty(t, m.asked)
}

func TestWorkTreeKeepsTheRepositoryAroundIt(t *testing.T) {
	m := newMachine(t)
	m.write("src/app/trees/fix/.git", "gitdir: ~/src/app/.git/worktrees/fix\n")
	m.req.Repo = m.at("src/app/trees/fix")
	kit := m.resolve()
	assert.NotContains(t, kit.Hidden, m.at("src/app/.git"))
	assert.Contains(t, kit.Hidden, m.at("src/app/go.mod"))
}

func TestShimLeadsToTheInstallAndNothingAroundIt(t *testing.T) {
	for name, c := range map[string]struct{ shims, manager, script string }{
		"nodenv": {
			".nodenv/shims", ".nodenv/libexec/nodenv",
			"#!/bin/sh\nexec \"~/.nodenv/libexec/nodenv\" exec \"$program\" \"$@\"\n",
		},
		"asdf": {
			".asdf/shims", ".asdf/bin/asdf",
			"#!/bin/sh\n# asdf-plugin: nodejs 22\nexec asdf exec \"node\" \"$@\"\n",
		},
		"mise": {".local/share/mise/shims", ".local/bin/mise", ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.shims)
			m.touch(c.manager, "tools/22/bin/node", "tools/22/lib/node_modules/npm/index.js", "tools/22/etc/npmrc")
			if c.script == "" {
				m.link(c.shims+"/node", c.manager)
			} else {
				m.write(c.shims+"/node", c.script)
			}
			m.answers["~/"+c.manager+" which node"] = "~/tools/22/bin/node"

			kit := m.resolve("node")
			assert.Equal(t, []string{m.at("tools/22/bin")}, kit.Path)
			assert.Equal(t, []string{m.at("tools/22")}, kit.Read)
			assert.Equal(t, "missing", m.sees(kit, guard.Read, "tools/22/etc/npmrc"))
			assert.Equal(t, "violation", m.sees(kit, guard.Read, ".npmrc"))
			assert.Equal(t, m.req.Repo, m.asked[0].Dir, "the version depends on the folder")
		})
	}
}

func pyenv(t *testing.T, path ...string) *machine {
	m := newMachine(t, append([]string{".pyenv/shims"}, path...)...)
	m.touch(".pyenv/libexec/pyenv")
	m.write(".pyenv/shims/python3",
		"#!/bin/sh\nexport PYENV_ROOT=\"~/.pyenv\"\nexec \"~/.pyenv/libexec/pyenv\" exec \"$program\" \"$@\"\n")
	return m
}

func TestManagerThatFailsIsQuoted(t *testing.T) {
	m := pyenv(t)
	m.req.Names = []string{"python"}
	_, err := Resolve(t.Context(), m.req)
	require.ErrorContains(t, err, "toolchain python: find the program behind "+m.at(".pyenv/shims/python3"))
	require.ErrorContains(t, err, "version is not installed")

	m.answers["~/.pyenv/libexec/pyenv which python3"] = "system"
	_, err = Resolve(t.Context(), m.req)
	require.ErrorContains(t, err, `printed "system", which is no program`)

	m.answers["~/.pyenv/libexec/pyenv which python3"] = "~/.pyenv/shims/python3"
	_, err = Resolve(t.Context(), m.req)
	require.ErrorContains(t, err, "leads only to shims")
	assert.Contains(t, m.asked[0].Env, "PYENV_ROOT="+m.at(".pyenv"))
}

func TestShimOfASharedFolderDoesNotReorderPath(t *testing.T) {
	m := pyenv(t, "bin")
	m.touch("bin/python3", "bin/node")
	m.answers["~/.pyenv/libexec/pyenv which python3"] = "~/bin/python3"
	kit := m.resolve("python")
	require.Len(t, kit.Path, 1)
	target, err := os.Readlink(filepath.Join(kit.Path[0], "python3"))
	require.NoError(t, err)
	assert.Equal(t, m.at("bin/python3"), target)
	assert.NoFileExists(t, filepath.Join(kit.Path[0], "node"))
}

func TestBroadPrefixIsGrantedOnlyInParts(t *testing.T) {
	for _, top := range []string{".", ".local", "src"} {
		t.Run(top, func(t *testing.T) {
			m := newMachine(t, top+"/bin")
			m.touch(top+"/bin/python3", top+"/lib/python3.12/os.py")
			kit := m.resolve("python")
			for name, want := range map[string]string{
				"bin/python3": "yes", "lib/python3.12/os.py": "yes", "pyvenv.cfg": "missing",
				"share/keyrings/login": "violation", "bin/deploy": "violation",
			} {
				assert.Equal(t, want, m.sees(kit, guard.Read, top+"/"+name), name)
			}
		})
	}
}

func TestFolderThatIsNoInstallIsNotGranted(t *testing.T) {
	m := newMachine(t, "dotfiles/bin")
	m.touch("dotfiles/bin/node", "dotfiles/tokens")
	assert.Equal(t, []string{m.at("dotfiles/bin/node")}, m.resolve("node").Read)
}

func TestSuggestNamesOnlyAToolchainThatWouldHelp(t *testing.T) {
	for want, cases := range map[string][]guard.Violation{
		"java":   {{Op: guard.Write, Target: "/home/dev/.notes", Process: "java"}},
		"go":     {{Op: guard.Read, Target: "/home/dev/go/pkg/mod/x", Process: "compile"}},
		"rust":   {{Op: guard.Write, Target: "/src/targetQx81", Process: "cargo", Reason: guard.ReasonSource}},
		"node":   {{Op: guard.Write, Target: "/src/node_modules/.vite", Process: "node", Reason: guard.ReasonSource}},
		"python": {{Op: guard.Read, Target: "/home/dev/.pyenv/libexec/pyenv", Process: "bash"}},
		"": {
			{Op: guard.Write, Target: "/home/dev/.notes", Process: "python3"},
			{Op: guard.Write, Target: "/src/out.txt", Process: "java", Reason: guard.ReasonSource},
			{Op: guard.Write, Target: "/src/node_modules/left/index.js", Process: "node", Reason: guard.ReasonSource},
			{Op: guard.Connect, Target: "127.0.0.1:5432", Process: "java"},
		},
	} {
		for _, v := range cases {
			assert.Equal(t, want, Suggest(v, nil), v.What())
			assert.Empty(t, Suggest(v, []string{want}), v.What())
		}
	}
}

func TestMissingBlamesOnlyAShim(t *testing.T) {
	m := pyenv(t)
	m.touch("bin/python3")
	assert.Equal(t, "python", Missing(m.at(".pyenv/shims/python3"), nil))
	assert.Empty(t, Missing(m.at(".pyenv/shims/python3"), []string{"python"}))
	assert.Empty(t, Missing(m.at("bin/python3"), nil))
}

func TestShimVariables(t *testing.T) {
	for name, want := range map[string]bool{
		"ASDF_GOLANG_VERSION": true, "MISE_GO_VERSION": true, "MISE_ENV": true, "GOENV_VERSION": true,
		"GOENV": false, "MISE_GITHUB_TOKEN": false, "AWS_PROFILE": false,
	} {
		t.Setenv(name, "x")
		if want {
			assert.Contains(t, ShimVariables(), name)
		} else {
			assert.NotContains(t, ShimVariables(), name)
		}
	}
}

func TestExplainShim(t *testing.T) {
	m := pyenv(t)
	m.touch(".asdf/bin/asdf", ".local/bin/mise", "bin/server")
	for _, name := range []string{"caddy", "node"} {
		m.write(".asdf/shims/"+name, "#!/bin/sh\nexec asdf exec "+name+" \"$@\"\n")
	}
	m.link("mise/shims/caddy", ".local/bin/mise")
	m.write(".pyenv/shims/gunicorn", "#!/bin/sh\nexec \"~/.pyenv/libexec/pyenv\" exec gunicorn\n")
	for _, c := range []struct{ program, process, reads, advice, toolchain string }{
		{".asdf/shims/caddy", "bash", ".asdf/bin/asdf", "asdf which caddy", ""},
		{".asdf/shims/caddy", "bash", ".asdf/lib/utils.bash", "asdf which caddy", ""},
		{".asdf/shims/node", "asdf", ".tool-versions", "toolchains: [node]", "node"},
		{"mise/shims/caddy", "mise", ".config/mise/config.toml", "mise which caddy", ""},
		{"bin/server", "bash", ".asdf/shims/node", "toolchains: [node]", "node"},
		{"bin/server", "mise", "mise.toml", "mise which PROGRAM", ""},
		{".local/bin/mise", "mise", "mise.toml", "mise which PROGRAM", ""},
		{".pyenv/shims/gunicorn", "bash", ".pyenv/libexec/pyenv", "", ""}, // left to Suggest
		{".asdf/shims/caddy", "caddy", ".asdf/installs/caddy/2/share/x", "", ""},
		{"bin/server", "server", ".tool-versions", "", ""},
	} {
		v := guard.Violation{Op: guard.Read, Target: m.at(c.reads), Process: c.process, Reason: guard.ReasonHome}
		advice, toolchain := ExplainShim(v, []string{m.at(c.program)}, nil)
		assert.Contains(t, advice, c.advice, c)
		assert.Equal(t, c.advice == "", advice == "", c)
		assert.Equal(t, c.toolchain, toolchain, c)
	}
}

func TestTheProjectFilesOfAnEnclosingCheckoutAreHiddenWithoutAnyToolchain(t *testing.T) {
	m := newMachine(t)
	m.touch("../disk/outer/.git/HEAD", "../disk/outer/main/.git/HEAD", "../disk/outer/main/trees/fix/.git")
	m.req.Repo = m.at("../disk/outer/main/trees/fix")
	kit := m.resolve()
	for name, want := range map[string]string{
		"outer/main/node_modules/lib/index.js": "missing", "outer/main/trees/package.json": "missing",
		"outer/conftest.py": "missing", "outer/main/Cargo.toml": "missing",
		"outer/main/trees/fix/package.json": "yes", "outer/main/README.md": "yes", "package.json": "yes",
	} {
		assert.Equal(t, want, m.sees(kit, guard.Read, "../disk/"+name), name)
	}
}
