//go:build amd64 || arm64

package seccomp

import (
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// A machineCall changes the whole machine, if its caller has a capability.
type machineCall struct {
	name       string
	capability int
	// harmless, if set, recognises a call that only reads, or that stays in a namespace which the tree has made.
	harmless func(*call) bool
}

func addMachineCalls(table map[int]handler) {
	ownNames := func(c *call) bool { return c.inOwnNamespace("uts") }
	for nr, m := range map[int]machineCall{
		unix.SYS_SETHOSTNAME:     {"sethostname", unix.CAP_SYS_ADMIN, ownNames},
		unix.SYS_SETDOMAINNAME:   {"setdomainname", unix.CAP_SYS_ADMIN, ownNames},
		unix.SYS_SETTIMEOFDAY:    {"settimeofday", unix.CAP_SYS_TIME, nil},
		unix.SYS_CLOCK_SETTIME:   {"clock_settime", unix.CAP_SYS_TIME, nil},
		unix.SYS_ADJTIMEX:        {"adjtimex", unix.CAP_SYS_TIME, readsClock(0)},
		unix.SYS_CLOCK_ADJTIME:   {"adjtimex", unix.CAP_SYS_TIME, readsClock(1)},
		unix.SYS_REBOOT:          {"reboot", unix.CAP_SYS_BOOT, (*call).inOwnPIDNamespace},
		unix.SYS_KEXEC_LOAD:      {"kexec_load", unix.CAP_SYS_BOOT, nil},
		unix.SYS_KEXEC_FILE_LOAD: {"kexec_load", unix.CAP_SYS_BOOT, nil},
		unix.SYS_INIT_MODULE:     {"init_module", unix.CAP_SYS_MODULE, nil},
		unix.SYS_FINIT_MODULE:    {"init_module", unix.CAP_SYS_MODULE, nil},
		unix.SYS_DELETE_MODULE:   {"delete_module", unix.CAP_SYS_MODULE, nil},
		unix.SYS_SWAPOFF:         {"swapoff", unix.CAP_SYS_ADMIN, nil},
		unix.SYS_SYSLOG:          {"syslog", unix.CAP_SYSLOG, readsKernelLog},
	} {
		table[nr] = handler{judge: m.judge}
	}
}

// judge leaves a caller without the capability to the kernel, which refuses it as it would without the guard.
func (m machineCall) judge(c *call) unix.Errno {
	if c.capabilities()&(1<<m.capability) == 0 || m.harmless != nil && m.harmless(c) {
		return 0
	}
	return c.Conclude(c.policy.Refuse(m.name, decision.ReasonMachine), guard.Violation{Op: guard.Call, Target: m.name})
}

// readsClock looks at the field modes of the struct timex in an argument.
func readsClock(arg int) func(*call) bool {
	return func(c *call) bool {
		word, err := c.mem.Word(c.args[arg])
		return err == nil && (uint32(word) == 0 || uint32(word) == unix.ADJ_OFFSET_SS_READ)
	}
}

func readsKernelLog(c *call) bool {
	switch c.int(0) {
	case unix.SYSLOG_ACTION_READ_ALL, unix.SYSLOG_ACTION_SIZE_UNREAD, unix.SYSLOG_ACTION_SIZE_BUFFER,
		unix.SYSLOG_ACTION_OPEN, unix.SYSLOG_ACTION_CLOSE:
		return true
	}
	return false
}
