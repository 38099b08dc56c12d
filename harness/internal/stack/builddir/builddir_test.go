package builddir

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A project is a checkout whose build writes one file, which contains the port of api.
type project struct {
	*testing.T
	Dir
}

func (p *project) path(name string) string { return filepath.Join(p.Sources.Checkout, name) }

func (p *project) write(name, text string) {
	require.NoError(p, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	require.NoError(p, os.WriteFile(p.path(name), []byte(text), 0o644))
}

// build reports whether the last output was still there, and calls during as a part of the build.
func (p *project) build(during func() error) (kept bool) {
	_ = p.Update(func() error {
		out := filepath.Join(p.Path, "out")
		_, err := os.Stat(out)
		if kept = err == nil; !kept {
			require.NoError(p, os.WriteFile(out, []byte("port "+p.Addresses["api"]), 0o644))
		}
		if during == nil {
			return nil
		}
		return during()
	})
	return kept
}

func newProject(t *testing.T) *project {
	top := t.TempDir()
	base := filepath.Join(top, "base")
	p := &project{t, Dir{
		Path: filepath.Join(base, "output"), Record: filepath.Join(base, "record"),
		Command: []string{"make"}, Env: []string{"CFLAGS=-O1", "PWD=/a"},
		Addresses: map[string]string{"api": "15100", "db": "15101"}, Sources: Sources{top, top, base},
	}}
	require.NoError(t, os.MkdirAll(p.Path, 0o755))
	for _, name := range []string{"main.c", ".hidden/a.h", "node_modules/a/index.js", ".git/HEAD", ".git/index"} {
		p.write(name, "1")
	}
	p.build(func() error { p.write("build.log", "1"); return nil })
	return p
}

func TestTheOutputIsKeptOnlyWhileItsInputsAreUnchanged(t *testing.T) {
	writes := func(name string) func(*project) { return func(p *project) { p.write(name, "22") } }
	writesDuringABuild := func(name string) func(*project) {
		return func(p *project) { p.build(func() error { p.write(name, "22"); return nil }) }
	}
	removes := func(name string) func(*project) {
		return func(p *project) { require.NoError(p, os.Remove(p.path(name))) }
	}
	for name, c := range map[string]struct {
		change func(*project)
		kept   bool
	}{
		"nothing":               {func(*project) {}, true},
		"git's index":           {writes(".git/index"), true},
		"a file in the base":    {writes("base/root/file"), true},
		"the build's own log":   {writesDuringABuild("build.log"), true},
		"the shell's directory": {func(p *project) { p.Env = []string{"PWD=/b", "CFLAGS=-O1", "OLDPWD=/a"} }, true},
		"a port that is not in the output": {
			func(p *project) { p.Addresses = map[string]string{"api": "15100", "db": "15102"} }, true,
		},
		"a port that is in the output": {
			func(p *project) { p.Addresses = map[string]string{"api": "15102", "db": "15101"} }, false,
		},
		"a hidden file":            {writes(".hidden/a.h"), false},
		"a module":                 {writes("node_modules/a/index.js"), false},
		"a new file":               {writes("new.c"), false},
		"a removed file":           {removes(".hidden/a.h"), false},
		"the commit":               {writes(".git/HEAD"), false},
		"an edit of a built file":  {writes("build.log"), false},
		"the loss of a built file": {removes("build.log"), false},
		"an edit during the build": {writesDuringABuild("main.c"), false},
		"the command":              {func(p *project) { p.Command = []string{"make", "all"} }, false},
		"a variable":               {func(p *project) { p.Env = []string{"CFLAGS=-O2"} }, false},
		"a failed build":           {func(p *project) { p.build(func() error { return errors.New("failed") }) }, false},
		"a damaged record":         {writes("base/record"), false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			c.change(p)
			assert.Equal(t, c.kept, p.build(nil))
			assert.True(t, p.build(nil), "nothing has changed since")

			p = newProject(t)
			p.Incremental = true
			c.change(p)
			assert.True(t, p.build(nil), "the build is incremental")
		})
	}
}

func TestAnEditThatKeepsSizeAndTimeIsAChange(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a file has no change time here")
	}
	p := newProject(t)
	before, err := os.Stat(p.path("main.c"))
	require.NoError(t, err)
	for now := before; changeTime(now) == changeTime(before); { // until the file system's clock has ticked
		p.write("main.c", "2")
		require.NoError(t, os.Chtimes(p.path("main.c"), before.ModTime(), before.ModTime()))
		now, err = os.Stat(p.path("main.c"))
		require.NoError(t, err)
	}
	assert.False(t, p.build(nil))
}

func TestADirectoryThatASymlinkLeadsToIsASource(t *testing.T) {
	p, outside := newProject(t), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "b"), nil, 0o644))
	err := errors.Join(os.Symlink(outside, p.path("shared")), os.Symlink(outside, filepath.Join(outside, "loop")))
	if err != nil {
		t.Skip("this needs symlinks: ", err)
	}
	p.build(nil)
	assert.True(t, p.build(nil))
	require.NoError(t, os.Remove(filepath.Join(outside, "b")))
	assert.False(t, p.build(nil))
}
