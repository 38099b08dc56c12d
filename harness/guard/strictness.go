package guard

import "fmt"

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
// It is not for users.
type Wider struct {
	// Checkouts are readable, and files may be created in them.
	Checkouts []string
	// GitDirs are readable and never writable.
	GitDirs []string
	// Temporary are the machine's temporary directories, if the level can tell a new entry from an old one.
	Temporary []string
	// Toolchains are those that the configuration does not name.
	Toolchains []ToolchainGrant
}

// ToolchainGrant lists what one toolchain uses outside the sandbox. It is not for users.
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
