// Package guard decides what a guarded process may do, and describes what it tried.
//
// Users need [Level], [Rules] and [Program] to configure a run, and [Status] and [Violation] to read its result.
//
// The other types belong to the toolkit's engine and are not for users: [Policy], [Rule], [Verdict], [FileAccess],
// [NetAccess], [ExecAccess] and [Holder]. Every decision is a pure function of a Policy and the facts of one call.
// A back end gathers those facts and enforces the answer.
package guard

import "fmt"

// Level says how a policy is enforced. The zero value means Auto.
type Level string

// The levels, strongest first after Auto.
const (
	// Auto is the level in SCRATCH_GUARD; else Kernel on Linux when CI is set;
	// else the best that works.
	Auto Level = "auto"
	// Kernel blocks, names and fails on every violation.
	Kernel Level = "kernel"
	// Hook does the same for all that goes through the standard library of the test runner. It is for tests only.
	Hook Level = "hook"
	// Landlock blocks what Landlock can and names nothing.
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

// Status is the level in force for a run.
type Status struct {
	Level Level
	// Why says why the level is below Kernel; it is empty at Kernel.
	Why string
	// LandlockABI is the kernel's Landlock version, 0 where there is none.
	LandlockABI int
	// Caveat is set if the guard can change a program's answers on this machine. It gives the cause and the remedy.
	Caveat string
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
