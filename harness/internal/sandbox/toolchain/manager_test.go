//go:build unix

package toolchain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
)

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
