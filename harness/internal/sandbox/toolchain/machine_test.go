//go:build unix

package toolchain

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// machine is a stand-in home that holds a checkout. It answers commands itself.
type machine struct {
	*testing.T
	home string
	req  Request
	// answers maps a command line, with ~ for the home, to its output. Any other fails.
	answers map[string]string
	asked   []command.Cmd
}

func newMachine(t *testing.T, path ...string) *machine {
	top := fspath.Resolve(t.TempDir())
	m := &machine{T: t, home: filepath.Join(top, "home [1]"), answers: map[string]string{}}
	m.req = Request{
		Repo: m.at("src/app"), Home: top + "/root/home", Tmp: top + "/root/tmp", Cache: top + "/cache", Runner: m,
	}
	for _, dir := range []string{m.at("src/app/.git"), m.req.Home, m.req.Tmp} {
		require.NoError(t, os.MkdirAll(dir, 0o755))
	}
	for _, name := range []string{
		"CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME", "VIRTUAL_ENV", "GOENV", "XDG_CONFIG_HOME", "XDG_CACHE_HOME",
		"PLAYWRIGHT_BROWSERS_PATH", "PUPPETEER_CACHE_DIR",
	} {
		t.Setenv(name, "")
	}
	var dirs []string
	for _, dir := range path {
		dirs = append(dirs, m.at(dir))
	}
	t.Setenv("HOME", m.home)
	t.Setenv("PATH", strings.Join(dirs, ":"))
	return m
}

func (m *machine) at(name string) string { return filepath.Join(m.home, name) }

func (m *machine) write(name, text string) {
	require.NoError(m, os.MkdirAll(filepath.Dir(m.at(name)), 0o755))
	require.NoError(m, os.WriteFile(m.at(name), []byte(strings.ReplaceAll(text, "~", m.home)), 0o755))
}

func (m *machine) touch(names ...string) {
	for _, name := range names {
		m.write(name, "")
	}
}

func (m *machine) link(name, target string) {
	require.NoError(m, os.MkdirAll(filepath.Dir(m.at(name)), 0o755))
	require.NoError(m, os.Symlink(m.at(target), m.at(name)))
}

func (m *machine) resolve(names ...string) Kit {
	m.req.Names = names
	kit, err := Resolve(m.Context(), m.req)
	require.NoError(m, err)
	return kit
}

// sees says what the guard makes of an access under kit: "yes", "missing", "denied" or "violation".
func (m *machine) sees(kit Kit, op guard.Op, name string) string {
	p := decision.Policy{Homes: []string{m.home}, Sources: []string{m.req.Repo}, Hidden: kit.Hidden, Ignore: kit.Ignore}
	p.Grant.Write = kit.Write
	for _, path := range kit.Read {
		p.Grant.Read = append(p.Grant.Read, fspath.Resolve(path))
	}
	switch v := p.File(decision.FileAccess{Op: op, Path: m.at(name), Open: true}); {
	case v.Reason != "":
		return "violation"
	case os.IsNotExist(v.Errno):
		return "missing"
	case v.Errno != 0:
		return "denied"
	}
	return "yes"
}

func (m *machine) Start(_ context.Context, cmd command.Cmd) (command.Process, error) {
	m.asked = append(m.asked, cmd)
	answer, ok := m.answers[strings.ReplaceAll(strings.Join(cmd.Args, " "), m.home, "~")]
	if !ok {
		_, err := io.WriteString(cmd.Stderr, "version is not installed")
		return ended{code: 1}, err
	}
	_, err := io.WriteString(cmd.Stdout, strings.ReplaceAll(answer, "~", m.home)+"\n")
	return ended{}, err
}

type ended struct {
	command.Process
	code int
}

func (e ended) Result() command.Result { return command.Result{Code: e.code} }

func (ended) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
