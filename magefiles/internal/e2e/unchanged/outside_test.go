//go:build integration && linux

package unchanged_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

var outsideScript = []string{"/usr/bin/python3", "-IB", "outside.py"}

// outside returns two commands that run one part of outside.py beside a process and objects that the test has made:
// without the guard, and with it.
func outside(t *testing.T, w *world.World, policy, part string) (plain, guarded []string) {
	world.Need(t, outsideScript[0])
	w.Copy(here+"outside.py", "outside.py")
	calls := slices.Concat(outsideScript, []string{part})
	w.Write("scratch.yaml", "guard: kernel\ntest: {suites: {it: {policy: "+policy+", run: "+words(calls)+"}}}\n")
	with := slices.Concat(outsideScript, []string{"with"})
	return slices.Concat(with, calls), slices.Concat(with, []string{world.ScratchBin(t), "test", "it"})
}

const nothingChanged = "changed: []"

func TestChangingAnotherProgramIsAViolation(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		for _, policy := range policies {
			plain, guarded := outside(t, w, policy, "theirs")
			calls, _, _ := strings.Cut(w.Run(plain...).
				Expect(0, "changed: ['limit', 'scheduler', 'secret', 'segment', 'semaphores', 'queue', 'named queue']").
				Lacks(": E").Stdout, "changed:")
			// The C library turns EPERM into EACCES for mq_unlink.
			refused := strings.NewReplacer("mq_unlink: done", "mq_unlink: EACCES", ": done", ": EPERM").Replace(calls)
			w.Run(guarded...).Expect(3, refused, nothingChanged,
				"process that this run did not start", "this run did not create",
				"call keyctl", "call add_key", "call shmget", "call shmat", "call shmctl", "call semctl", "call msgctl",
				"call mq_open", "call mq_unlink")
		}
	})
}

func TestAProgramMayChangeItsOwnProcessesAndObjects(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		for _, policy := range policies {
			plain, guarded := outside(t, w, policy, "own")
			want := w.Run(plain...).Expect(0, "shmctl: done", "for a free key: EEXIST", nothingChanged).Stdout
			assert.Equal(t, want, w.Run(guarded...).Expect(0).Stdout)
		}
	})
}

func TestAnObjectThatARunLeavesIsNotInTheNextRunsWay(t *testing.T) {
	t.Parallel()
	world.Need(t, "unshare")
	w := world.Unprivileged(t)
	plain, guarded := outside(t, w, "standard", "leave")
	twice := func(args []string) world.Result {
		inside := []string{"unshare", "--map-root-user", "--ipc", "sh", "-ec", `"$@"; "$@"`, "sh"}
		return w.Run(slices.Concat(inside, args)...)
	}
	twice(plain).Expect(0, "mq_open: EEXIST", "semget: EEXIST")
	twice(guarded).Expect(0, "mq_open: done", "semget: done").Lacks("EEXIST")
}

func TestChangingTheMachineIsAViolation(t *testing.T) {
	t.Parallel()
	world.Need(t, "unshare")
	world.Each(t, func(t *testing.T, w *world.World) {
		plain, guarded := outside(t, w, "standard", "machine")
		asRoot := func(args []string) world.Result {
			return w.Run(slices.Concat([]string{"unshare", "--map-root-user", "--uts", "--ipc"}, args)...)
		}
		asRoot(plain).Expect(0, "sethostname: done", "setdomainname: done", "changed: ['host']")
		asRoot(guarded).Expect(3, nothingChanged, "changes the whole machine", "call sethostname", "call setdomainname",
			"call clock_settime", "call reboot", "call init_module", "call delete_module")
	})
}

func TestAProgramMayChangeNamespacesOfItsOwn(t *testing.T) {
	t.Parallel()
	world.Need(t, "unshare")
	w := world.Unprivileged(t)
	w.Write("start.sh", "unshare -r --uts --ipc bash -ec 'hostname inner; hostname; ipcmk -Q; ipcrm -q 0'\n")
	same(t, w, "dash", "-c", "exec bash start.sh")
}
