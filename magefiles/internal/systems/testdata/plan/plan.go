// Package plan is what the systems tests tell the guest program, and how it answers.
package plan

import (
	"fmt"
	"strings"
	"time"
)

// A Plan is all that runs on one system.
type Plan struct {
	// Kit holds bin, with scratch and the other programs, the directory checkout, and its test binary probe.test.
	// For level hook it also has hooked.test, and stands in for GOROOT.
	Kit string
	// Dir is emptied for each case, and then holds its stand-in home and its base.
	Dir string
	// Env is added to the environment of scratch.
	Env []string
	// Tries is the length of the loop that looks for a file while signals arrive.
	Tries  int
	Passes []Pass
}

// A Pass runs cases as one user.
type Pass struct {
	UID int
	// Yama is written to kernel.yama.ptrace_scope, unless it is 0. Only a virtual machine may set it.
	Yama int
	// Guard is SCRATCH_GUARD. Level is the guard level that every run must then report.
	Guard, Level string
	// TestLevel, if set, takes the place of Level for runs of tests.
	TestLevel string
	Cases     []string
}

// Patience bounds the time of one case. It is long because an emulator on a busy machine is very slow.
func (p Plan) Patience() time.Duration {
	return 10*time.Minute + time.Duration(p.Tries)*100*time.Millisecond
}

// Checkout is where a case finds its checkout, below [Plan.Dir].
const Checkout = "/home/src/app"

// Name names a case of this pass.
func (p Pass) Name(name string) string {
	level := strings.TrimSuffix(p.Level+"+"+p.TestLevel, "+")
	return fmt.Sprintf("uid=%d,yama=%d,level=%s,%s", p.UID, p.Yama, level, name)
}

// Passed starts the line that the guest prints for a case that passed.
func (p Pass) Passed(name string) string { return "PASS " + p.Name(name) + " " }
