//go:build integration && linux

// Package memory_test runs without SCRATCH_BASE, where the roots of tests go in memory. Each world has its own /dev/shm
// and its own default base.
package memory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const roomy = "size=3g,nr_inodes=1m"

// machine is a world with the default bases.
type machine struct {
	*world.World
	t              *testing.T
	disk, inMemory string
}

func each(t *testing.T, test func(*testing.T, machine)) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) { test(t, newMachine(t, w)) })
}

func newMachine(t *testing.T, w *world.World) machine {
	m := machine{w, t, w.UseDefaultBase(), fmt.Sprint("/dev/shm/sk-", w.UID)}
	m.Mount("tmpfs", "/dev/shm", "tmpfs", 0, roomy)
	m.Write("go.mod", "module example.com/app\n\ngo 1.24\n")
	if r := m.Scratch("doctor"); !strings.Contains(r.Stdout, "in memory, in "+m.inMemory) {
		require.Regexp(t, "half of the memory|before Linux 6.6|in memory already", r.Stdout)
		world.Skip(t, "this machine never uses memory:\n%s", r.Stdout)
	}
	return m
}

// suite makes `scratch test` run a script.
func (m machine) suite(script string) {
	m.Files(map[string]string{"suite.sh": script, "scratch.yaml": "test: {suites: {s: {run: sh -eu suite.sh}}}\n"})
	require.NoError(m.t, os.RemoveAll(m.Path("go.mod")))
}

// goTest makes a package with one test.
func (m machine) goTest(imports, body string) {
	text := "package app\n\nimport (\n\t\"testing\"\n"
	for name := range strings.FieldsSeq(imports) {
		text += fmt.Sprintf("\t%q\n", name)
	}
	m.Write("app_test.go", text+")\n\nfunc TestIt(t *testing.T) {\n"+body+"\n}\n")
}

func (m machine) filesInMemory() (found []string) {
	require.NoError(m.t, m.Inside(func() (err error) {
		found, err = filepath.Glob(m.inMemory + "/*")
		return err
	}))
	return found
}

func (m machine) assertNothingLeft() {
	m.t.Helper()
	m.AssertNothingLeft()
	assert.Empty(m.t, m.filesInMemory())
}

func TestMemoryIsUsedOnlyWhereItIsRoomyAndPrivate(t *testing.T) {
	each(t, func(t *testing.T, m machine) {
		m.suite(`echo "in $TMPDIR"`)
		m.Scratch("test").Expect(0, "in "+m.inMemory+"/")
		assert.LessOrEqual(t, len(m.inMemory), len(m.disk), "a socket path that fits on disk must fit in memory")
		m.Do(world.Cmd{Args: []string{"scratch", "test"}, Env: []string{"SCRATCH_BASE=" + m.Dir + "/given"}}).
			Expect(0, "in "+m.Dir+"/given/")
		m.Do(world.Cmd{Args: []string{"scratch", "test"}, Env: []string{"SCRATCH_GUARD=env"}}).
			Expect(0, "in "+m.disk+"/")
		m.Scratch("exec", "--", "sh", "suite.sh").Expect(0, "in "+m.disk+"/")
		m.assertNothingLeft()

		decoy := m.Mkdir(m.Dir + "/decoy")
		for why, c := range map[string]struct {
			flags   uintptr
			options string
			first   func() error
		}{
			"room for 64 MiB": {0, "size=64m", nil},
			"room for 3 MiB":  {0, "size=3g,nr_inodes=1000", nil},
			"mounted noexec":  {syscall.MS_NOEXEC, roomy, nil},
			"is a link":       {0, roomy, func() error { return os.Symlink(decoy, m.inMemory) }},
			"can be changed":  {0, roomy + ",mode=777", nil},
			"belongs to user 12345": {0, roomy, func() error {
				if err := os.Mkdir(m.inMemory, 0o755); err != nil {
					return err
				}
				return os.Chown(m.inMemory, 12345, 12345)
			}},
		} {
			if why == "can be changed" && m.UID != 0 {
				why = "belongs to user 0"
			}
			m.Mount("tmpfs", "/dev/shm", "tmpfs", c.flags, c.options)
			if c.first != nil {
				require.NoError(t, m.Inside(c.first))
			}
			m.Scratch("test").Expect(0, "in "+m.disk+"/")
			m.Scratch("doctor").Expect(0, "tests run there too", why)
			m.Scratch("sweep").Expect(0)
			m.assertNothingLeft()
		}
	})
}

func TestALimitOnMemoryKeepsTestsOnDisk(t *testing.T) {
	each(t, func(_ *testing.T, m machine) {
		m.suite(`echo "in $TMPDIR"`)
		m.Mount("tmpfs", "/sys/fs/cgroup", "tmpfs", 0, "")
		require.NoError(m.t, m.Inside(func() error {
			// The kernel may have either version of control groups.
			_ = os.Mkdir("/sys/fs/cgroup/memory", 0o755)
			_ = os.WriteFile("/sys/fs/cgroup/memory/memory.limit_in_bytes", []byte("1073741824\n"), 0o644)
			return os.WriteFile("/sys/fs/cgroup/memory.max", []byte("1073741824\n"), 0o644)
		}))
		m.Scratch("test").Expect(0, "in "+m.disk+"/")
		m.Scratch("doctor").Expect(0, "room for 512 MiB")
	})
}

func TestGoCachesAPassWhereverItsRootWas(t *testing.T) {
	each(t, func(_ *testing.T, m machine) {
		m.goTest("net os", `dir := t.TempDir()
			t.Log("in", dir)
			l, err := net.Listen("unix", dir+"/s")
			if err != nil { t.Fatal(err) }
			l.Close()
			if err := os.Link(os.Args[0], dir+"/self"); err != nil { t.Fatal(err) }`)
		test := func() world.Result { return m.Scratch("test", "--", "-v", ".") }
		test().Expect(0, "in "+m.inMemory+"/").Lacks("(cached)")
		test().Expect(0, "(cached)")
		m.assertNothingLeft()
		m.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m")
		test().Expect(0, "(cached)")
	})
}

func TestOneRunCannotWriteBesideItsRootInMemory(t *testing.T) {
	each(t, func(_ *testing.T, m machine) {
		m.suite("echo x >" + m.inMemory + "/stray")
		m.Scratch("test").Expect(3, m.inMemory+"/stray")
		m.assertNothingLeft()
		m.Run("sh", "suite.sh").Expect(0)
	})
}

func TestARootThatMayBeKeptIsOnDisk(t *testing.T) {
	each(t, func(t *testing.T, m machine) {
		m.suite("exit 1")
		m.Env["SCRATCH_KEEP"] = "failed"
		m.Scratch("test").Expect(1, "kept "+m.disk+"/")
		assert.Empty(t, m.filesInMemory())
	})
}

func TestKillLeavesNothingInMemory(t *testing.T) {
	each(t, func(t *testing.T, m machine) {
		m.suite(`echo data >$TMPDIR/file; echo started; exec sleep 600`)
		start := func() *world.Proc {
			run := m.Start("scratch", "test")
			run.WaitFor("started")
			world.Eventually(t, func() error {
				for _, p := range m.Processes() {
					if strings.Contains(p.Args, "janitor") {
						return nil
					}
				}
				return os.ErrNotExist
			})
			m.Scratch("list").Expect(0, "live", m.inMemory+"/")
			return run
		}
		run := start()
		run.Signal(syscall.SIGKILL)
		run.Wait()
		m.assertNothingLeft()

		for _, next := range [][]string{{"sweep"}, {"exec", "--", "true"}} {
			m.KillWithChildren(start())
			m.Scratch("list").Expect(0, "stale", m.inMemory+"/")
			m.Scratch(next...).Expect(0)
			m.assertNothingLeft()
		}
	})
}

func TestFullMemoryIsNamedWithItsRemedy(t *testing.T) {
	each(t, func(t *testing.T, m machine) {
		m.suite("exit 1")
		m.Scratch("test").Expect(1).Lacks("filled up")

		// As a Go test does, the script removes its files before the run ends.
		m.suite(`echo started; until [ -e shrunk ]; do sleep 0.01; done
			head -c 300M /dev/zero >$TMPDIR/large || { sleep 0.5; rm $TMPDIR/large; exit 1; }`)
		run := m.Start("scratch", "test")
		run.WaitFor("started")
		m.Mount("", "/dev/shm", "", syscall.MS_REMOUNT, "size=280m") // spares the machine 3 GiB
		m.Write("shrunk", "")
		run.Wait().Expect(4, "No space left", "in /dev/shm, and that filled up", "set SCRATCH_BASE="+m.disk)
		m.assertNothingLeft()

		m.Mount("tmpfs", "/dev/shm", "tmpfs", 0, roomy)
		m.Env["SCRATCH_BASE"] = m.disk
		m.Scratch("test").Expect(0)
		assert.Empty(t, m.filesInMemory())
	})
}

func TestServicesForTestsAreInMemoryAndTheirSnapshotsOnDisk(t *testing.T) {
	each(t, func(t *testing.T, m machine) {
		service, _ := services.Lookup("postgres")
		if _, err := service.Spec("db").Software.Find(); err != nil {
			world.Skip(t, "%v", err)
		}
		world.Need(t, "psql")
		m.suite(`psql "$DB_DSN" -Atc "select 'data in ' || current_setting('data_directory')"; echo "tmp in $TMPDIR"`)
		m.Write("copy.sh", `sh -eu suite.sh; DB_DSN=$(scratch database db) sh -eu suite.sh | sed 's/^/copied /'`)
		m.Write("scratch.yaml", `
apps:
  db: {use: postgres, suite: sh -eu copy.sh}
test: {suites: {s: {run: sh -eu suite.sh, needs: [db]}}}
`)
		m.Scratch("test").Expect(0, "db: init", "data in "+m.inMemory+"/")
		m.assertNothingLeft()
		m.Scratch("run", "db").Expect(0, "db: restore", "data in "+m.disk+"/", "tmp in "+m.inMemory+"/",
			"copied data in "+m.inMemory+"/").Lacks("db: init")
		m.assertNothingLeft()

		m.Scratch("up", "db", "-d").Expect(0)
		m.Scratch("database", "db").Expect(0)
		m.Mount("", "/dev/shm", "", syscall.MS_REMOUNT, "size=250m")
		// Some copies were made in advance. If their server crashes first, it is down that reports the cause.
		m.Run("sh", "-c", `cat /dev/zero >/dev/shm/full
			for n in $(seq 8); do scratch database db || break; done; scratch down || :`).
			Expect(0, "that filled up", "set SCRATCH_BASE="+m.disk)
		m.assertNothingLeft()
	})
}

func TestASharedAppIsInMemoryUnderPlainGoTest(t *testing.T) {
	each(t, func(_ *testing.T, m machine) {
		m.RequireToolkit()
		const harness = "github.com/scratchkit/scratchkit/harness"
		m.goTest("os time "+harness+" "+harness+"/harnesstest "+harness+"/ready", `
			t.Log("in", harnesstest.Shared(t, harness.Spec{
				Name: "app", Run: []string{"sh", "-c", "echo up; exec sleep 600"}, Ready: ready.Log("up"),
			}).Root())
			for os.Remove("shrunk") != nil { time.Sleep(10 * time.Millisecond) }
			t.Fail()`)
		run := m.Start("go", "test", "-v", "-count=1", ".")
		run.WaitFor("in " + m.inMemory + "/app-")
		m.Mount("", "/dev/shm", "", syscall.MS_REMOUNT, "size=100m")
		m.Write("shrunk", "")
		run.Wait().Expect(1, "that filled up", "set SCRATCH_BASE="+m.disk)
		m.assertNothingLeft()
	})
}
