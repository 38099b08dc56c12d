package guard

import (
	"fmt"
	"strings"
)

// Level says how a policy is enforced. The zero value means Auto.
type Level string

// The levels, strongest first after Auto.
const (
	// Auto is the level in SCRATCH_GUARD; else Kernel or, for tests, Hook. On a machine that has neither, the run
	// fails unless its Fallback accepts the best level that works.
	Auto Level = "auto"
	// Kernel blocks, names and fails on every violation.
	Kernel Level = "kernel"
	// Hook blocks, names and fails on every violation that goes through the standard library of the test runner. It is
	// for tests only.
	Hook Level = "hook"
	// Landlock blocks what the kernel's Landlock module can block, and reports no violations.
	Landlock Level = "landlock"
	// Env gives a built environment and a scratch home, and blocks nothing.
	Env Level = "env"
)

// ParseLevel reads a level's name. The empty string is Auto.
func ParseLevel(name string) (Level, error) {
	switch l := Level(name); l {
	case "":
		return Auto, nil
	case Auto, Kernel, Hook, Landlock, Env:
		return l, nil
	}
	return "", fmt.Errorf("%q is not a guard level; use auto, kernel, hook, landlock or env", name)
}

// ReasonUnfollowed is the reason for refusing a program at level Hook, until the user accepts that level.
const ReasonUnfollowed = "program that guard level hook cannot follow"

// CheckFallback returns an error unless the level is empty, or one that a run can fall back to.
func CheckFallback(l Level) error {
	switch l {
	case "", Hook, Landlock, Env:
		return nil
	}
	return fmt.Errorf("%q is not a level to fall back to; use hook, landlock or env", string(l))
}

// HowToAccept is the end of an error. It shows the setting that accepts the gaps of a level.
func HowToAccept(l Level) string {
	return "To accept that, set Fallback in Go, or add this line at the top of scratch.yaml:\n  fallback: " + string(l)
}

// Status is the level in force for a run.
type Status struct {
	Level Level
	// Why says why the level is below Kernel; it is empty at Kernel.
	Why string
	// Accepted is set if the user has accepted the gaps of a level below Kernel, by naming the level or with a
	// fallback. It is also set inside another guarded run.
	Accepted bool
	// LandlockABI is the kernel's Landlock version, 0 where there is none.
	LandlockABI int
	// RedirectsPorts is set if the guard can turn a fixed port into a leased one. Only level Kernel can, and only where
	// it may use pidfd_getfd.
	RedirectsPorts bool
	// Caveat is set if the guard can change a program's answers on this machine. It gives the cause and the remedy.
	Caveat string
}

// CheckAccepted returns an error if the level has gaps that the user has not accepted. It shows how to accept them.
func (s Status) CheckAccepted() error {
	if s.Accepted || s.Level == Kernel {
		return nil
	}
	return fmt.Errorf("the best guard level here is %s (%s), which would leave this unguarded:\n  %s\n%s",
		s.Level, s.Why, strings.Join(s.Gaps(), "\n  "), HowToAccept(s.Level))
}

// Gaps lists what the level does not enforce; it is empty at Kernel.
func (s Status) Gaps() []string {
	switch s.Level {
	case Kernel:
		return nil
	case Hook:
		return hookGaps(s.LandlockABI)
	case Landlock:
		return landlockGaps(s.LandlockABI)
	}
	return []string{"access to files, sockets, signals and programs started by path is neither blocked nor reported"}
}

func hookGaps(abi int) []string {
	const unseen = "raw system calls, native code such as cgo, and what other programs do are not seen"
	if abi < 2 {
		return []string{unseen}
	}
	return []string{
		unseen + "; Landlock blocks their writes, but names none",
		"they can change all in a folder where tests may create a file, such as the checkout under standard",
	}
}

func landlockGaps(abi int) []string {
	gaps := []string{
		"a blocked call is not named and does not fail the run",
		"a program's arguments and pins are checked only when it is found on PATH, and who starts it never",
		"stat, chmod, chown and file times are not blocked",
		"UDP, DNS, Unix sockets and Multipath TCP listeners are not blocked",
	}
	if abi < 4 {
		gaps = append(gaps, "TCP is not blocked")
	} else {
		gaps = append(gaps, "an app or a leased test can dial any TCP address")
	}
	if abi < 6 {
		gaps = append(gaps, "signals are not blocked")
	}
	if abi < 3 {
		gaps = append(gaps, "truncate is not blocked")
	}
	if abi < 2 {
		gaps = append(gaps, "a rename or link between folders always fails")
	}
	return gaps
}

// Abilities says what a guard level can do. Ask for the ability that you need
// instead of comparing levels, so that the answer also holds for a later level.
type Abilities struct {
	// Block is set if an access outside the policy fails.
	Block bool
	// Report is set if each blocked access is named, and fails the run.
	Report bool
	// SeeAllCalls is set if Block and Report also hold for raw system calls, native code and every program that is
	// started.
	SeeAllCalls bool
	// JudgePrograms is set if every start of a program is checked against the
	// rules, however the program was found.
	JudgePrograms bool
	// RecordFiles is set if the run learns which files its processes used.
	RecordFiles bool
	// ReportListens is set if the run learns at once that an app has begun to listen.
	ReportListens bool
}

var abilities = map[Level]Abilities{
	Kernel: {
		Block: true, Report: true, SeeAllCalls: true, JudgePrograms: true, RecordFiles: true, ReportListens: true,
	},
	Hook:     {Block: true, Report: true, RecordFiles: true},
	Landlock: {Block: true},
	Env:      {},
}

// Can returns what the level in force can do.
func (s Status) Can() Abilities { return abilities[s.Level] }
