package decision

import (
	"strconv"
	"strings"
)

// Op is the kind of access that a process tried.
type Op string

// The kinds of access.
const (
	Read    Op = "read"
	Write   Op = "write"
	Stat    Op = "stat"
	Exec    Op = "exec"
	Connect Op = "connect"
	Bind    Op = "bind"
	Signal  Op = "signal"
	// Call is a system call that the guard cannot judge, or that changes the machine or another program's object.
	Call Op = "call"
)

// Rules lists exceptions: the `allow` and `ignore` keys of scratch.yaml.
type Rules struct {
	// Read and Write hold files and directories; a directory covers what is below it, and Write implies Read. In all
	// paths, * matches any part of one element.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// List holds directories whose listing may be read, but nothing below them.
	List []string `json:"list,omitempty"`
	// Create holds directories in which new files may be created, and then changed or removed, as under Standard in the
	// checkout. It implies Read. It never covers a file that was there before the run, or a git directory.
	Create []string `json:"create,omitempty"`
	// Connect and Bind hold HOST:PORT (HOST is an IP address or localhost, PORT
	// may be LOW-HIGH or *), the path of a Unix socket, or @NAME for an abstract one.
	Connect []string `json:"connect,omitempty"`
	Bind    []string `json:"bind,omitempty"`
	// Signal holds the names of outside processes, as ps prints them.
	Signal []string `json:"signal,omitempty"`
	// Call holds the targets of Call violations. They can only be ignored.
	Call []string `json:"call,omitempty"`
}

// QuoteWord quotes a path or an argument for a message, if it is empty or holds a space or a control character.
func QuoteWord(word string) string {
	quoted := strconv.Quote(word)
	if word == "" || strings.Contains(word, " ") || quoted[1:len(quoted)-1] != word {
		return quoted
	}
	return word
}

// AnyDigest stands for the digest of a program that the tests build, which differs from build to build.
const AnyDigest = "any"

// Program is one rule of the inventory of programs that tests may start.
type Program struct {
	// Name is the rule's key under `programs`.
	Name string `json:"name"`
	// Run is the whole argument shape: literal words, <any>, <fixture>,
	// <source>, and last <rest>. The first three placeholders may follow a
	// literal prefix, as in --out=<fixture>. A word that starts with a
	// backslash is literal, without that backslash. The first word may be AnyProgram.
	Run []string `json:"run"`
	// SHA256 pins the program's bytes. It is AnyDigest for a program that the tests build.
	SHA256 string `json:"sha256,omitempty"`
	// Pins maps the scripts and modules that it loads to their digests. The key
	// <fixture> pins every argument that matches that placeholder.
	Pins map[string]string `json:"pins,omitempty"`
	// From names the rules whose programs may start it, or "tests".
	// Empty means the tests.
	From []string `json:"from,omitempty"`
	// AnyChildren lets it start any program that Standard would (`children: any`).
	AnyChildren bool `json:"anyChildren,omitempty"`
	// AnyDescriptors lets it inherit more than the standard three
	// (`descriptors: any`).
	AnyDescriptors bool `json:"anyDescriptors,omitempty"`
	// Pass lists the test's environment variables that the program may see; "*" means all.
	Pass []string `json:"pass,omitempty"`
}
