// Package guard names the settings of the guard, and describes what a guarded process tried.
//
// [Level], [Strictness], [Rules] and [Program] configure a run. [Status] and [Violation] describe its result.
//
// The decisions are made in the internal package enforce/decision, which is the only package of this repository that
// this one may import.
package guard

import "github.com/scratchkit/scratchkit/harness/internal/enforce/decision"

// Strictness names a policy for tests. It is the key `policy` of scratch.yaml.
type Strictness = decision.Strictness

// The policies for tests.
const (
	// Strict refuses every file, socket and program that the configuration does not list.
	Strict = decision.Strict
	// Standard refuses only harm: touching what was there before, or talking to what someone else runs.
	// It is the default.
	Standard = decision.Standard
)

// ParseStrictness reads the name of a policy. The empty string means Standard.
func ParseStrictness(name string) (Strictness, error) { return decision.ParseStrictness(name) }

// Rules lists exceptions, as the keys `allow` and `ignore` of scratch.yaml do. Each field is a []string.
// In a path, * matches any part of one element.
//
//   - Read and Write hold files and directories. A directory covers everything below it, and Write implies Read.
//   - List holds directories that may be listed. It opens nothing below them.
//   - Create holds directories in which new files may be created, and then changed or removed. It implies Read. It
//     never covers a file that existed before the run, or a git directory.
//   - Connect and Bind hold HOST:PORT, the path of a Unix socket, or @NAME for an abstract socket. HOST is an IP
//     address or localhost. PORT may be LOW-HIGH or *.
//   - Signal holds the names of outside processes, as ps prints them.
//   - Call holds the targets of [Call] violations, which can only be ignored.
type Rules = decision.Rules

// Program is a rule for a program that tests may start, like an entry under `programs` in scratch.yaml.
//
//   - Name (string) is the rule's key under `programs`.
//   - Run ([]string) is the whole command line: literal words, <any>, <fixture>, <source>, and last <rest>. The first
//     three placeholders may follow a literal prefix, as in --out=<fixture>. A word that starts with a backslash is
//     literal, without that backslash. The first word may be [AnyProgram] or [FixtureScript].
//   - SHA256 (string) pins the program's bytes. It is [AnyDigest] for a program that the tests build.
//   - Pins (map[string]string) maps the scripts and modules that the program loads to their digests. The key <fixture>
//     pins every argument that matches that placeholder.
//   - From ([]string) names the rules whose programs may start this one, or [FromTests], which is the default.
//   - AnyChildren (bool) lets the program start any program that Standard permits.
//   - AnyDescriptors (bool) lets the program inherit more than the three standard file descriptors.
//   - Pass ([]string) lists the test's environment variables that the program may see. "*" means all of them.
type Program = decision.Program

// These words have a special meaning in a [Program].
const (
	// AnyDigest stands for the digest of a program that the tests build, which differs from build to build.
	AnyDigest = decision.AnyDigest
	// AnyProgram is the first word of a rule for every program that Standard lets tests start.
	AnyProgram = decision.AnyProgram
	// FixtureScript is the first word of a rule for a script that a test writes.
	FixtureScript = decision.FixtureScript
	// FromTests is the name of the tests in the field From.
	FromTests = decision.FromTests
)

// CheckShape reports what is wrong with the field Run of a [Program].
func CheckShape(words []string) error { return decision.CheckShape(words) }

// Policy says what one process tree may do. Packages harness and safetest build it from a spec, so only code that uses
// package command directly needs one. Its paths are absolute, clean and free of symlinks. These fields matter most:
//
//   - Homes are the real homes, which are closed.
//   - Own are the directories that the tree may write.
//   - Sources are the directories that it may read, such as the checkout.
//   - Grant holds further exceptions, as [Rules].
//   - Test selects the narrow policy of tests over the wider one of apps.
type Policy = decision.Policy

// FileAccess is the question that the method File of a [Policy] answers. It needs at least an Op and a Path.
type FileAccess = decision.FileAccess

// Verdict is the answer of a [Policy]. Errno is zero if the call is permitted, and Reason is set for a violation.
type Verdict = decision.Verdict
