//go:build integration && linux

package apps

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const ctrlC, ctrlZ = "\x03", "\x1a"

// onTerminal runs a command line as the leader of a session with a pseudo-terminal, and returns a function that types.
func onTerminal(t *testing.T, w *world.World, line string) (_ *world.Proc, press func(keys string)) {
	t.Helper()
	world.Need(t, "script")
	world.Need(t, "bash")
	world.ScratchBin(t)
	keys, keyboard, err := os.Pipe()
	require.NoError(t, err)
	defer keys.Close()
	t.Cleanup(func() { keyboard.Close() })
	session := w.Spawn(world.Cmd{
		Args: []string{"script", "-qefc", "exec " + line, "/dev/null"}, Stdin: keys,
		Env: []string{"SHELL=/bin/sh", "TERM=dumb", "HISTFILE=/dev/null"},
	})
	return session, func(keys string) {
		_, err := keyboard.WriteString(keys)
		require.NoError(t, err)
	}
}

// awaitStopped waits until the processes with that command line are stopped, or are not.
func awaitStopped(t *testing.T, w *world.World, args string, want bool) {
	t.Helper()
	world.Eventually(t, func() error {
		for _, p := range find(t, w, args) {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID))
			if strings.Contains(string(stat), ") T ") != want {
				return fmt.Errorf("%s: %s", p.Args, stat)
			}
		}
		return nil
	})
}

// asking is a suite that reads a line from its input and one from the terminal, and then asks the app.
const asking = `#!/bin/sh
echo asking
read -r first; echo "first=$first"
read -r second < /dev/tty; echo "second=$second"
testapp get /healthz
`

func TestCtrlZStopsTheWholeRunAndFgResumesIt(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("ask.sh", asking)
		app(w, "run: testapp -flood 0", "suite: ./ask.sh", `build: [sh, -c, 'echo from the build > /dev/tty']`)
		shell, press := onTerminal(t, w, "bash --norc -i")
		press("scratch run web\n")
		shell.WaitFor("from the build")
		shell.WaitFor("asking")
		press(ctrlZ)
		shell.WaitFor("Stopped")
		awaitStopped(t, w, "ask.sh", true)
		awaitStopped(t, w, "testapp -flood", true)
		press("echo shell=$((6*7))\n")
		shell.WaitFor("shell=42")

		// In the background the first read stops the run again.
		press("bg; wait %1; echo wait=$?\n")
		shell.WaitFor("wait=149")

		press("fg; exit\n")
		awaitStopped(t, w, "testapp -flood", false)
		press("one\ntwo\n")
		shell.Wait().Expect(0, "first=one", "second=two", "web: passed")
		w.AssertNothingLeft()
	})
}

func TestAStoppedRunThatIsKilledLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("ask.sh", asking)
		app(w, "run: testapp -flood 0", "suite: ./ask.sh")
		shell, press := onTerminal(t, w, "bash --norc -i")
		press("scratch run web\n")
		shell.WaitFor("asking")
		press(ctrlZ)
		awaitStopped(t, w, "testapp -flood", true)
		press("kill -KILL %1; exit 0\nexit 0\n")
		shell.Wait().Expect(0)
		world.Eventually(t, w.Left)
	})
}

// With no shell to resume it, as under docker run -it, Linux drops a Ctrl-Z.
func TestWithoutAShellCtrlZDoesNothingAndCtrlCEndsTheRun(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("ask.sh", asking)
		app(w, "run: testapp", "suite: ./ask.sh")
		run, press := onTerminal(t, w, "scratch run web")
		run.WaitFor("asking")
		press("one\n")
		run.WaitFor("first=one")
		press(ctrlZ)
		press("two\n")
		run.Wait().Expect(0, "second=two")

		run, press = onTerminal(t, w, "scratch run web")
		run.WaitFor("asking")
		press(ctrlC)
		run.Wait().Expect(130).Lacks("the suite failed")
		w.AssertNothingLeft()
	})
}

func TestCtrlCLetsTheSuiteFinishItsOwnCleanUp(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("tidy.sh", "#!/bin/sh\ntrap 'sleep 0.2; echo tidied up; exit 1' INT\necho waiting\nread -r line\n")
		app(w, "run: testapp", "suite: ./tidy.sh")
		run, press := onTerminal(t, w, "scratch run web")
		run.WaitFor("waiting")
		press("\x03")
		run.Wait().Expect(130, "tidied up")
	})
}

func TestAKillOfTheSuitesGroupSparesTheCallersJob(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		const killGroup = "trap '' TERM\nkill 0\n"
		w.Write("quiet.sh", "#!/bin/sh\nsleep 3600 &\n"+killGroup)
		w.Write("reads.sh", "#!/bin/sh\necho asking\nread -r line\n"+killGroup)
		// The job's own read shows that it has the terminal back.
		w.Write("job.sh", "#!/bin/sh\nscratch run web\necho run=$?\nread -r line\necho job=$line\n")
		app(w, "build: ./quiet.sh", "run: testapp", "suite: ./reads.sh")
		job, press := onTerminal(t, w, "./job.sh")
		job.WaitFor("asking")
		press("one\ntwo\n")
		job.Wait().Expect(0, "run=0", "job=two")
		w.AssertNothingLeft()
	})
}

func TestCtrlCReachesASuiteThatHasNotUsedTheTerminal(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("tidy.sh", "#!/bin/sh\ntrap 'echo tidied up; exit 1' INT\necho waiting\nwhile :; do sleep 1; done\n")
		app(w, "run: testapp", "suite: ./tidy.sh")
		run, press := onTerminal(t, w, "scratch run web")
		run.WaitFor("waiting")
		press(ctrlC)
		run.Wait().Expect(130, "tidied up")
	})
}

func TestTwoRunsOfOneJobTakeTurnsWithTheTerminal(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("ask.sh", "#!/bin/sh\necho asking $1\nread -r line < /dev/tty\necho got=$line\n")
		w.Write("job.sh", "#!/bin/sh\nscratch run web -- a &\nscratch run web -- b\nwait\n")
		app(w, "run: testapp", "suite: ./ask.sh")
		shell, press := onTerminal(t, w, "bash --norc -i")
		press("./job.sh; exit\n")
		shell.WaitFor("asking a")
		shell.WaitFor("asking b")
		press("one\ntwo\n")
		shell.Wait().Expect(0, "got=one", "got=two").Lacks("Stopped")
	})
}
