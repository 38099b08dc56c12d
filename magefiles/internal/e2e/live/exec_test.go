//go:build integration && linux

package live

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestExecNeedsNoConfig(t *testing.T) {
	t.Parallel()
	world.Need(t, "npm")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{
			"package.json": `{"scripts": {"test": "node check.js"}}`,
			"check.js":     `require("fs").writeFileSync(process.env.HOME + "/.tool", ""); console.log("checked");`,
		})
		before := w.Snapshot()
		w.Scratch("exec", "--", "npm", "test").Expect(0, "checked", "policy: standard", "~/.tool", "no violation")

		leak := []string{"sh", "-c", "echo x > " + w.Path("~/leaked") + "; exit 0"}
		w.Scratch(append([]string{"exec", "--"}, leak...)...).Expect(3, "/leaked  (real home)")
		w.AssertUnchanged(before)
		w.Run(leak...).Expect(0)
		assert.FileExists(t, w.Path("~/leaked"), "without the guard")
		w.AssertNothingLeft()
	})
}

func TestExecPassesOnInputOutputAndTheExitCode(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		report := w.Report()
		const script = `cat; echo " $PWD ${SECRET:-unset} $0"`
		r := w.Do(world.Cmd{
			Args:  []string{"scratch", "exec", "--quiet", "--", "sh", "-c", script, "$HOME"},
			Stdin: strings.NewReader("input"), Dir: w.Mkdir("below"), Env: []string{"SECRET=1"},
		}).Expect(0)
		assert.Equal(t, "input "+w.Path("below")+" unset $HOME\n", r.Output())
		w.Scratch("exec", "--", "sh", "-c", "exit 2").Expect(2, "exec: exit code 2")
		assert.Equal(t, "failed", report()[1].Outcome, "2 is not the toolkit's code here")
		w.Scratch("exec", "--", "sh", "-c", "kill -KILL $$").Expect(137)
		w.Scratch("exec", "--", "no-such-program").Expect(2, "no-such-program")
		w.Scratch("exec").Expect(2, "needs a command after --")

		w.Scratch("exec", "--", "cat", w.Path("~/notes.txt")).Expect(3, "test: {ignore: {read: [~/notes.txt]}}")
		w.Write("scratch.yaml", "test: {ignore: {read: [~/notes.txt]}}")
		w.Scratch("exec", "--", "cat", w.Path("~/notes.txt")).Expect(1).Lacks("decoy", "violation")
		w.AssertNothingLeft()
	})
}

func TestGoTestIsNeverAnsweredFromItsCache(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "test: {policy: standard, suites: {make: {run: printenv GODEBUG}}}")
		for _, args := range [][]string{{"exec", "--", "printenv", "GODEBUG"}, {"test", "make"}} {
			first, second := w.Scratch(args...).Expect(0, "scratchrun="), w.Scratch(args...).Expect(0)
			assert.NotEqual(t, first.Stdout, second.Stdout, "go's key for a result holds GODEBUG")
		}
	})
}

func TestExecInALiveApp(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		web, before := detach(t, w, "web"), w.Snapshot()
		r := w.Scratch("exec", "web", "--", "sh", "-c",
			`echo $HOME; SCRATCH_URL=$DATABASE testapp get /file/data; exit 9`)
		assert.Equal(t, []string{web.Root + "/home", "seed"}, strings.Fields(r.Expect(9).Stdout))
		w.Scratch("exec", "db", "--", "sh", "-c", "echo x > $SCRATCH_ROOT/data").Expect(0)
		assert.Equal(t, "x\n", web.Needs[0].get(t, "/file/data"))

		w.Scratch("exec", "web", "--", "cat", w.Path("~/notes.txt")).
			Expect(3, "apps: {web: {ignore: {read: [~/notes.txt]}}}").Lacks("decoy notes")
		w.Scratch("status").Expect(0)
		w.AssertUnchanged(before)

		sleeper := func() *world.Proc {
			p := w.Start("scratch", "exec", "web", "--", "sh", "-c", "echo asleep; exec sleep 3600")
			p.WaitFor("asleep")
			return p
		}
		interrupted, last := sleeper(), sleeper()
		interrupted.Signal(syscall.SIGINT)
		interrupted.Wait().Expect(130)
		w.Scratch("down").Expect(0)
		last.Wait().Expect(4, "the stack was stopped")
		w.AssertNothingLeft()
	})
}

// endRead follows a signal, because dash runs the trap of one that comes just before a read only after that read.
const endRead = "\n"

func TestShellHasJobControlAndCtrlCSparesTheStack(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		web := detach(t, w, "web")
		pid := web.get(t, "/pid")
		w.Write("job.sh", "#!/bin/sh\ntrap 'echo $1 goes on' CONT\ntrap 'echo $1 ends; exit 130' INT\n"+
			"echo $1 runs\nwhile :; do read -r _ </dev/tty; done\n")
		for _, line := range []string{"scratch shell web", "scratch shell"} {
			shell, press := onTerminal(t, w, line)
			press("./job.sh first\n")
			shell.WaitFor("first runs")
			press(ctrlZ)
			shell.WaitFor("Stopped")
			press("fg\n" + endRead)
			shell.WaitFor("first goes on")
			press(ctrlC + endRead)
			shell.WaitFor("first ends")
			press("echo after=$? term=$TERM; exit 7\n")
			shell.Wait().Expect(7, "after=130 term=dumb").Lacks("no job control", "violation")
		}
		assert.Equal(t, pid, web.get(t, "/pid"))
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestCtrlCIsForTheCommandOfExec(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("repl.sh", "#!/bin/sh\ntrap 'echo interrupted' INT\necho prompt\n"+
			"until [ \"$line\" ]; do read -r line </dev/tty; done\necho got=$line\n")
		for _, line := range []string{"scratch exec -- ./repl.sh", world.MageBin(t) + " scratch:exec -- ./repl.sh"} {
			run, press := onTerminal(t, w, line)
			run.WaitFor("prompt")
			press(ctrlC + endRead)
			run.WaitFor("interrupted")
			press("more\n")
			run.Wait().Expect(0, "got=more").Lacks("cancelling")
		}
		w.AssertNothingLeft()
	})
}

func TestTheTerminalIsPutBackAfterAShellIsKilled(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("outer.sh", "#!/bin/sh\nwas=$(stty -g)\nscratch shell\n"+
			"echo code=$?; [ $was = $(stty -g) ] && echo same modes; read -r line; echo got=$line\n")
		session, press := onTerminal(t, w, "./outer.sh")
		press("stty raw -echo; kill -KILL $$\n")
		session.WaitFor("code=137")
		press("more\n")
		session.Wait().Expect(0, "same modes", "got=more")
	})
}

// On a terminal the command shares its process group with whatever started it.
func TestASignalToTheWholeJobDoesNotReachOutside(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("outer.sh", "#!/bin/sh\ntrap 'touch hit' TERM\n\"$@\" sh -c 'kill 0'\necho code=$?\n")
		session, _ := onTerminal(t, w, "./outer.sh scratch exec --")
		session.Wait().Expect(0, "code=3", "process that this run did not start")
		assert.NoFileExists(t, w.Path("hit"))

		session, _ = onTerminal(t, w, "scratch exec -- sh -c 'kill 0'")
		session.Wait().Expect(143).Lacks("violation")

		session, _ = onTerminal(t, w, "./outer.sh")
		session.Wait()
		assert.FileExists(t, w.Path("hit"), "without the guard")
	})
}

// The supervisor leaves the job's group only after it has started the command. strace holds it back.
func TestASignalToTheWholeJobRightAfterTheStartLeavesTheSupervisorAlone(t *testing.T) {
	world.Need(t, "strace")
	each(t, func(t *testing.T, w *world.World) {
		const slowly = "strace -DD -f -o /dev/null -e trace=setsid -e inject=setsid:delay_enter=300ms scratch exec -- "
		session, _ := onTerminal(t, w, slowly+"sh -c 'kill 0'")
		session.Wait().Expect(143).Lacks("violation")

		// The supervisor's session shows that it has left.
		w.Write("survive.sh", `#!/bin/sh
trap '' INT
kill -INT 0
until [ "$(cut -d' ' -f6 /proc/$PPID/stat)" = $PPID ]; do sleep 0.01; done
echo survived
`)
		w.Env["SCRATCH_GUARD"] = "env"
		session, _ = onTerminal(t, w, slowly+"./survive.sh")
		session.Wait().Expect(0, "survived")
		w.AssertNothingLeft()
	})
}
