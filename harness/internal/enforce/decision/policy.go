// Package decision decides what a guarded process may do. Every decision is a pure function of a [Policy] and the facts
// of one call: nothing here touches a file, a socket or a process. Package judge gathers the facts, and a back end
// enforces the [Verdict].
//
// Package guard gives public names to the types that users configure, so this package must not import it. Of this
// repository it may import only enforce/syspaths and files/fspath.
package decision

import (
	"fmt"
	"slices"
	"syscall"
)

// Policy is what one process tree may do. Its paths are absolute, clean and free of symlinks. The harness and safetest
// packages build it from a spec.
type Policy struct {
	// Test selects the narrow policy of tests over the wider one of apps.
	Test bool
	// Strictness picks one of the two policies for tests. The zero value is Strict.
	Strictness Strictness
	// Learn answers calls as Standard does, and notes those that the configured policy would refuse.
	Learn bool
	Wider Wider
	// Homes are the real homes.
	Homes []string
	// Root is the scratch root, which records what the tree creates in the machine's temporary directories.
	Root string
	// Own are the directories that the harness made for this tree. The tree may write to all of them.
	Own []string
	// ScratchHome is the tests' home. What the tests write there is recorded, except in HomeCaches.
	ScratchHome string
	HomeCaches  []string
	// CreatedRecords is the directory of the run's leftfiles.Journal.
	CreatedRecords string
	// Sources are the checkout and the other source roots. The tree may read all of them.
	Sources []string
	// Grant holds what the tree may use besides Own and Sources: toolchains, its own program, given roots, and the
	// user's `allow`.
	Grant Rules
	// AddOnly are the developer's build caches. The tree may write there, but may not remove or replace a file.
	AddOnly []string
	// Allow is the part of Grant that comes from the user's `allow`.
	Allow Rules
	// Ignore holds what stays denied without being a violation.
	Ignore Rules
	// ToolIgnore holds the paths of Ignore that come from toolchains, not from the user.
	ToolIgnore []string
	// Probes also stay denied without being a violation.
	Probes []Probes
	// Hidden files read as missing: credentials in a toolchain, and project
	// files above the checkout, which toolchains look for on their own.
	Hidden []string
	// Symlinks are the symlinks that were followed to resolve Own, Sources and Grant.
	Symlinks []string
	// IgnoredSymlinks are the symlinks that were followed to resolve Ignore. The tree may stat them, but they grant no
	// access.
	IgnoredSymlinks []string
	// Path holds the directories of PATH, in which anyone may look for a program.
	Path []string
	// ListAbove lets the tree list the directories above its sources, as bundlers do. Standard always may.
	ListAbove bool
	// Watch names the directories in which access that is no violation is recorded, for the test cache and for
	// snapshots. For an app, the programs that it starts and the targets of the symlinks in those directories are
	// recorded too.
	Watch []string

	// Ports are the ports that are leased to an app. Peers and PeerRoots are the ports and the roots of the other apps
	// of its stack.
	Ports, Peers []int
	PeerRoots    []string
	// Redirects maps each fixed port of the stack to the leased port that stands for it, which is in Ports or Peers.
	Redirects map[int]int
	// PeerTags mark the processes of PeerRoots and of the app's own root. The app may dial and signal those processes.
	PeerTags []uint64

	// Lease lets every test of the tree listen on loopback. LeasedTests does so
	// for the tests of another runner whose names start with one of its entries.
	Lease       bool
	LeasedTests []string
	// Suite is the directory in which a runner other than go test runs. It is empty for go test.
	Suite string

	// Self is the test binary or the runner, which may start itself.
	Self string
	// Programs are the rules for the other programs that tests may start.
	Programs []Rule
	// Shims is the directory, first on PATH, whose programs rebuild the environment and then start the real one.
	Shims string
	// Env is the fresh environment of every allowed program.
	Env []string
}

// PathWithoutShims returns the directories of PATH in which the real programs are found.
func (p *Policy) PathWithoutShims() []string {
	return slices.DeleteFunc(slices.Clone(p.Path), func(dir string) bool { return dir == p.Shims })
}

// Verdict is the answer to one call. The zero value permits it.
type Verdict struct {
	// Errno is what the refused call fails with.
	Errno syscall.Errno
	// Reason is set if the refusal is a violation, and empty if it is quiet.
	Reason string
	// Class is set with Reason.
	Class Class
	// Noted is set in a learning run for a violation that is only noted. The call goes on unless Errno is set.
	Noted bool
	// Ignored is set for a quiet refusal that the user's `ignore` asks for.
	Ignored bool
	// Pending is set for a violation that does not count if the tree binds the address before it ends.
	Pending bool
	// Creates is set for a permitted call that creates a file in the checkout, or changes one that an earlier run left.
	Creates bool
	// Own is set for any permitted write to a file of the checkout that is the run's own.
	Own bool
	// Temporary is set for a permitted write in one of the machine's temporary directories.
	Temporary bool
	// Looked is set if the call only checked whether a path in the real home exists. It holds that path, which is
	// reported as missing.
	Looked string
	// Toolchain names the toolchain whose grant permits the call under Standard.
	Toolchain string
	// Detail explains a refused program: the nearest rule and what differs.
	Detail string
	// Rule names the program rule that permits the call, or that has its shape.
	Rule string
	// Wanted holds what Rule lacks to permit the call. If Rule is empty, Wanted is a whole rule that would permit the
	// call.
	Wanted *Program
	// Peer is set for a permitted connect or send to another app of the stack.
	Peer bool
	// External is set when a permitted call reaches something that the test cache cannot see.
	External bool
}

// These are the reasons that callers act on.
const (
	ReasonHome    = "real home"
	ReasonSource  = "source tree"
	ReasonOutside = "outside the scratch root"
	ReasonNoLease = "no network lease"
	ReasonDNS     = "DNS"
	ReasonMachine = "it changes the whole machine"
	ReasonObject  = "an object of the kernel that this run did not create"
)

// quiet refuses a call without counting it as a violation.
func quiet(errno syscall.Errno) Verdict { return Verdict{Errno: errno} }

// ignore is quiet for a call that the user's `ignore` names.
func ignore(errno syscall.Errno) Verdict { return Verdict{Errno: errno, Ignored: true} }

func violation(reason string) Verdict { return Verdict{Errno: syscall.EACCES, Reason: reason} }

// Signal judges a signal to a process outside the tree, known by its name.
func (p *Policy) Signal(name string) Verdict {
	switch {
	case slices.Contains(p.Grant.Signal, name):
		return Verdict{External: true}
	case slices.Contains(p.Ignore.Signal, name):
		return ignore(syscall.EPERM)
	}
	return Verdict{Errno: syscall.EPERM, Reason: "process that this run did not start", Class: Harmful}
}

// Unjudged refuses a call that the guard cannot read or has no rule for.
func (p *Policy) Unjudged(call string) Verdict { return p.Refuse(call, "the guard cannot judge it") }

// Refuse refuses a call that no `allow` can permit.
func (p *Policy) Refuse(call, reason string) Verdict {
	if slices.Contains(p.Ignore.Call, call) {
		return ignore(syscall.EPERM)
	}
	return Verdict{Errno: syscall.EPERM, Reason: reason, Class: Harmful}
}

// Unprivileged refuses a call that has no rule and needs a privilege that its caller lacks. The call would fail in the
// same way without the guard, and tests make it to learn whether they must skip.
func (p *Policy) Unprivileged(call string) Verdict {
	return p.decide(func(standard bool) Verdict {
		if standard {
			return quiet(syscall.EPERM)
		}
		return p.Unjudged(call)
	})
}

// Strictness names a policy for tests: the key `policy` of scratch.yaml.
type Strictness string

// The policies for tests.
const (
	// Strict refuses every file, socket and program that the configuration does not list.
	Strict Strictness = "strict"
	// Standard refuses only harm: touching what was there before, or talking to what someone else runs.
	// It is the default.
	Standard Strictness = "standard"
)

// ParseStrictness reads a policy's name. The empty string is Standard.
func ParseStrictness(name string) (Strictness, error) {
	switch s := Strictness(name); s {
	case "":
		return Standard, nil
	case Strict, Standard:
		return s, nil
	}
	return "", fmt.Errorf("%q is not a policy; use standard or strict", name)
}

// Class says how serious a violation is.
type Class string

// The classes.
const (
	// Harmful violations are refused under both policies.
	Harmful Class = "harmful"
	// Unlisted violations are refused only under Strict.
	Unlisted Class = "unlisted"
)

// Wider is what Standard permits beyond Strict. A strict policy has it too, to tell the class of a violation.
type Wider struct {
	// Checkouts are readable, and files may be created in them.
	Checkouts []string
	// GitDirs are readable and never writable.
	GitDirs []string
	// Temporary are the machine's temporary directories. The list is empty unless the guard level can tell a new entry
	// from an old one.
	Temporary []string
	// Toolchains are the grants of the toolchains that the configuration does not name.
	Toolchains []ToolchainGrant
}

// ToolchainGrant lists what one toolchain uses outside the sandbox.
type ToolchainGrant struct {
	Name        string
	Read, Write []string
	// Hidden files read as missing.
	Hidden []string
	Probes []Probes
}

// EnforcesStandard reports whether calls are answered as Standard answers them.
func (p *Policy) EnforcesStandard() bool { return p.Test && (p.Strictness == Standard || p.Learn) }

// excusesHarmless reports whether accesses that harm nobody are no violations. Only Strict counts them.
func (p *Policy) excusesHarmless(standard bool) bool { return standard || !p.Test }

// decide turns the answers of the two policies into one verdict with a class.
func (p *Policy) decide(judge func(standard bool) Verdict) Verdict {
	standard := p.Test && p.Strictness == Standard
	v := judge(standard)
	if v.Reason == "" {
		return v
	}
	v.Class = Harmful
	if standard {
		return v
	}
	wider := judge(true)
	if wider.Reason != "" {
		return v
	}
	v.Class, v.Toolchain, v.Creates = Unlisted, wider.Toolchain, wider.Creates
	if p.EnforcesStandard() {
		v.Noted, v.Errno, v.External = true, wider.Errno, wider.External
		v.Own, v.Temporary, v.Looked = wider.Own, wider.Temporary, wider.Looked
	}
	return v
}
