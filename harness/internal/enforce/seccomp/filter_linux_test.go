//go:build amd64 || arm64

package seccomp

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

const (
	allowed    = unix.SECCOMP_RET_ALLOW
	trapped    = unix.SECCOMP_RET_USER_NOTIF
	noSuchCall = unix.SECCOMP_RET_ERRNO | int(unix.ENOSYS)
	allGroups  = trapExec | trapSocketNames | trapHandlers
)

// machineFor returns a function that runs the filter on one call.
func machineFor(t *testing.T, groups callGroup) func(arch, nr uint32, args ...uint64) int {
	filter := filterFor(groups)
	_, err := bpf.Assemble(filter)
	require.NoError(t, err)
	vm, err := bpf.NewVM(filter)
	require.NoError(t, err)
	return func(arch, nr uint32, args ...uint64) int {
		// The machine is made for packets, so it loads each word in network order.
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data, nr)
		binary.BigEndian.PutUint32(data[4:], arch)
		for i, arg := range args {
			binary.BigEndian.PutUint32(data[16+8*i:], uint32(arg))
			binary.BigEndian.PutUint32(data[20+8*i:], uint32(arg>>32))
		}
		action, err := vm.Run(data)
		require.NoError(t, err)
		return action
	}
}

func TestTheFilterTrapsExactlyTheCallsThatHaveAHandler(t *testing.T) {
	table := handlers()
	// These are trapped only with such arguments.
	arguments := map[int][]uint64{
		unix.SYS_IOCTL: {3, unix.FS_IOC_SETFLAGS}, unix.SYS_SENDTO: {4: 0x1000},
		unix.SYS_PRCTL: {unix.PR_SET_DUMPABLE}, unix.SYS_FCNTL: {3, unix.F_SETOWN},
		unix.SYS_PRLIMIT64: {1, 0, 0x1000}, unix.SYS_MOVE_PAGES: {1, 3: 0x1000}, unix.SYS_MIGRATE_PAGES: {1},
		unix.SYS_SCHED_SETAFFINITY: {1}, unix.SYS_SCHED_SETPARAM: {1}, unix.SYS_SCHED_SETSCHEDULER: {1},
		unix.SYS_SCHED_SETATTR: {1},
	}
	for groups := range allGroups + 1 {
		run := machineFor(t, groups)
		for nr := range lastKnownCall + 50 {
			want := allowed
			switch h, handled := table[nr]; {
			case nr > lastKnownCall, nr >= unix.SYS_IO_URING_SETUP && nr <= unix.SYS_IO_URING_REGISTER:
				want = noSuchCall
			case handled && h.group&^groups == 0:
				want = trapped
			}
			require.Equal(t, want, run(auditArch, uint32(nr), arguments[nr]...), "call %d, groups %b", nr, groups)
		}
	}
	for nr := range table {
		assert.LessOrEqual(t, nr, lastKnownCall)
	}
}

func TestTheFilterLooksAtArguments(t *testing.T) {
	run := machineFor(t, 0)
	for name, c := range map[string]struct {
		nr   uint32
		args []uint64
		want int
	}{
		"send without an address":       {unix.SYS_SENDTO, nil, allowed},
		"an address with a low half, 0": {unix.SYS_SENDTO, []uint64{4: 1 << 32}, trapped},
		"a terminal's ioctl":            {unix.SYS_IOCTL, []uint64{1, unix.TCGETS}, allowed},
		"junk above an ioctl's number":  {unix.SYS_IOCTL, []uint64{1, 1<<40 | unix.FS_IOC_SETFLAGS}, trapped},
		"a descriptor's flags":          {unix.SYS_FCNTL, []uint64{3, unix.F_SETFL}, allowed},
		"the caller's own limit":        {unix.SYS_PRLIMIT64, []uint64{0, 0, 0x1000}, allowed},
		"a look at another's limit":     {unix.SYS_PRLIMIT64, []uint64{1}, allowed},
		"a look at a segment":           {unix.SYS_SHMCTL, []uint64{1, unix.IPC_STAT}, allowed},
		"Go's preemption":               {unix.SYS_TGKILL, []uint64{1, 1, uint64(unix.SIGURG)}, allowed},
		"another signal to a thread":    {unix.SYS_TGKILL, []uint64{1, 1, uint64(unix.SIGTERM)}, trapped},
		"the question of a nested run": {
			unix.SYS_KILL, []uint64{1, backend.NestedSignal}, unix.SECCOMP_RET_ERRNO | int(backend.NestedAnswer),
		},
		"x32":                        {foreignBit | unix.SYS_READ, nil, trapped},
		"a call that a tracer skips": {^uint32(0), nil, noSuchCall},
	} {
		assert.Equal(t, c.want, run(auditArch, c.nr, c.args...), name)
	}
	assert.Equal(t, trapped, run(unix.AUDIT_ARCH_I386, unix.SYS_READ))
}

func TestGosPreemptionWaitsForTheMonitorWhereHandlersDo(t *testing.T) {
	run, urgent := machineFor(t, trapHandlers), uint64(unix.SIGURG)
	other, supervisor := uint64(self+1), uint64(self)
	assert.Equal(t, trapped, run(auditArch, unix.SYS_TGKILL, other, other, urgent))
	assert.Equal(t, allowed, run(auditArch, unix.SYS_TGKILL, supervisor, other, urgent))
	assert.Equal(t, trapped, run(auditArch, unix.SYS_TGKILL, supervisor, other, uint64(unix.SIGTERM)))

	const nobody = 1<<22 + 1 // above the kernel's greatest id
	r := newRig(t, nil)
	assert.Zero(t, r.ask(unix.SYS_TGKILL, nobody, nobody, int(unix.SIGURG)), "left to the kernel")
	assert.Equal(t, unix.ESRCH, r.ask(unix.SYS_TGKILL, nobody, nobody, int(unix.SIGTERM)), "judged")
}

func TestAPolicyTrapsOnlyTheGroupsThatItNeeds(t *testing.T) {
	assert.Zero(t, groupsFor(&decision.Policy{}))
	assert.Equal(t, trapExec, groupsFor(&decision.Policy{Test: true}))
	for _, p := range []decision.Policy{{Lease: true}, {Learn: true}, {Strictness: guard.Standard}} {
		p.Test = true
		assert.Equal(t, trapExec|trapSocketNames, groupsFor(&p))
	}
}
