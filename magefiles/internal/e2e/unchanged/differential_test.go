//go:build integration && linux

package unchanged_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// same requires a command to print the same with and without the guard.
func same(t *testing.T, w *world.World, args ...string) {
	t.Helper()
	want := w.Run(args...).Expect(0).Stdout
	require.NotEmpty(t, want)
	for _, policy := range policies {
		got := asSuite(w, policy, args...).Expect(0).Stdout
		require.Equal(t, strings.Split(want, "\n"), strings.Split(got, "\n"), "%s under %s", args, policy)
	}
}

func TestRandomCallsGetTheSameAnswers(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		same(t, w, compile(t, here+"calls.c"), strconv.Itoa(1+w.UID), "3000")
	})
}

func TestRealProgramsGiveTheSameResults(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"dash", "bash", "make", "git", "tar", "/usr/bin/python3", "node"} {
		world.Need(t, program)
	}
	w := world.Unprivileged(t)
	w.Copy(here+"programs.sh", "programs.sh")
	same(t, w, "dash", "-c", "exec bash programs.sh")
}

func signalLoops(t *testing.T, w *world.World, tries int) {
	w.Copy("testdata/safe/signals/loop.sh", "loop.sh")
	const none = "0 wrong answers"
	asSuite(w, "standard", "dash", "loop.sh", strconv.Itoa(tries), "/bin/true").Expect(0, none)
	asSuite(w, "standard", compile(t, "testdata/safe/signals/signals.c"), strconv.Itoa(tries)).Expect(0, none)
}

func TestSignalsInterruptOnlyCallsThatBlock(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		signalLoops(t, w, 1000)
		asApp(t, w, compile(t, "testdata/safe/signals/signals.c"), "1000").Expect(0)
	})
}

func TestABlockedCallEndsAlikeWhateverItsHandlerDoes(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) { same(t, w, compile(t, "testdata/safe/signals/handlers.c")) })
}

func TestADaemonStopsAlthoughItsChildRestartsCalls(t *testing.T) {
	t.Parallel()
	world.Need(t, "/usr/bin/python3")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Copy(here+"daemon.py", "daemon.py")
		same(t, w, "/usr/bin/python3", "-IB", "daemon.py")
	})
}

func TestHandlersAreRememberedWhileManyOthersComeAndGo(t *testing.T) {
	t.Parallel()
	world.Need(t, "/usr/bin/python3")
	w := world.Unprivileged(t)
	w.Write("many.py", `import ctypes, os, signal, struct
libc, old = ctypes.CDLL(None), ctypes.create_string_buffer(152)
signal.signal(signal.SIGTERM, print)
if os.fork() == 0:
    for address in range(4096, 14096):
        assert libc.sigaction(signal.SIGUSR1, struct.pack("Q144x", address), None) == 0
    os._exit(0)
print(os.wait()[1], libc.sigaction(signal.SIGTERM, None, old), hex(struct.unpack_from("i", old, 136)[0]))
`)
	same(t, w, "/usr/bin/python3", "-IB", "many.py")
}

func TestProcessesInNamespacesOfTheirOwnReachEachOther(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write("inside.py", `import fcntl, os, signal, socket, struct
for target in lambda child: child, lambda _: -1:
    child = os.fork() or signal.pause()
    assert os.getpid() == 1
    os.kill(target(child), signal.SIGKILL)
    print(child, os.waitpid(child, 0))
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # brings loopback up
server = socket.create_server(("127.0.0.1", 4000))
print(socket.create_connection(("127.0.0.1", 4000)).getpeername())
`)
	w.Write("start.sh", "unshare --map-root-user --pid --net --fork /usr/bin/python3 -I inside.py\n")
	same(t, w, "dash", "-c", "exec bash start.sh")
}

func TestAProgramThatHidesItsMemoryRuns(t *testing.T) {
	t.Parallel()
	world.Need(t, "ssh-agent")
	w := world.Unprivileged(t)
	asApp(t, w, "sh", "-c", "cd $SCRATCH_ROOT; ssh-agent -a agent ssh-add -l | grep 'no identities'").Expect(0)
}

func TestAWorkerThatDropsRootIsJudgedWithoutTheCapabilityToTrace(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "only root can become another user")
	w := world.New(t)
	w.Write("worker.py", `import ctypes, os, sys
libc = ctypes.CDLL(None)
os.setgid(65534)
os.setuid(65534)
libc.prctl(4, int(sys.argv[1]))  # PR_SET_DUMPABLE, which nginx sets to 1
open(sys.argv[2]).close()
`)
	run := func(dumpable, file string) world.Result {
		w.Write("scratch.yaml", "guard: kernel\ntest: {suites: {it: {policy: standard, run: "+
			words([]string{"/usr/bin/python3", "-I", "worker.py", dumpable, file})+"}}}\n")
		return w.Run("setpriv", "--bounding-set=-sys_ptrace", world.ScratchBin(t), "test", "it")
	}
	run("1", "/etc/passwd").Expect(0)
	run("1", w.Path("~/notes.txt")).Expect(3, "real home")
	run("0", "/etc/passwd").Expect(3, "changed its user", "SYS_PTRACE")
}
