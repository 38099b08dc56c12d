package target

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// A commandLine holds the arguments of a magefile, and decides which call of a target gets the tail: the flags and
// the words that follow the last target.
//
// mage takes a flag or -- for an unknown target, and fails when it gets there. Our targets avoid that in two ways,
// and neither touches the arguments of a user's own target or program:
//
//   - If the tail starts with -- and ours is the only target named, under any alias, the target ends the process
//     when it has passed. See [Do].
//   - Otherwise a call cannot tell whether it is the last one, and ending the process could skip a target. So the
//     tail is removed from os.Args before mage starts, once mage's help has shown that the last target is ours.
type commandLine struct {
	// targets holds the targets and their arguments.
	targets, tail []string
	// hidden is set if mage was kept from seeing the tail. owner is then the index of the target that gets the tail,
	// or -1 for the default target.
	hidden bool
	owner  int

	mu     sync.Mutex
	calls  int // of the owner, with its operand
	warned bool
}

var defaultTarget = regexp.MustCompile(`(?m)^  (\S+)\*`)

// parseCommandLine also returns the arguments that mage is to see. ask returns what the magefile prints for a flag.
func parseCommandLine(args []string, ask func(...string) string) (_ *commandLine, visible []string) {
	// A compiled magefile has flags of its own. Only -t takes a value.
	start := 0
	for ; start < len(args) && isFlag(args[start]) && args[start] != "--"; start++ {
		if strings.TrimLeft(args[start], "-") == "t" {
			start++
		}
	}
	for end := start; end < len(args); end++ {
		if !isFlag(args[end]) {
			continue
		}
		l := &commandLine{targets: slices.Clone(args[start:end]), tail: slices.Clone(args[end:])}
		if l.hidden = l.findOwner(ask); l.hidden {
			return l, slices.Concat(args[:start], l.targets)
		}
		if args[end] == "--" {
			return l, args
		}
	}
	return new(commandLine), args
}

// findOwner reports whether the last target is ours and the tail must be hidden from mage. If that target lacks its
// optional operand, findOwner adds an empty one, because mage has no optional arguments.
func (l *commandLine) findOwner(ask func(...string) string) bool {
	isOurs := func(name string) bool { return strings.Contains(ask("-h", name), verbs.Signature) }
	if len(l.targets) == 0 {
		l.owner = -1
		match := defaultTarget.FindStringSubmatch(ask("-l"))
		return match != nil && isOurs(match[1])
	}
	// The last target is the word before the last if that takes an operand, or else the last word.
	last := len(l.targets) - 1
	var candidates []int
	if t, _ := l.targetAt(last - 1); t.Operand != "" {
		candidates = append(candidates, last-1)
	}
	lastTarget, known := l.targetAt(last)
	if known && !lastTarget.NeedsOperand() {
		candidates = append(candidates, last)
	}
	if slices.Equal(candidates, []int{0}) && l.tail[0] == "--" {
		return false
	}
	for _, l.owner = range candidates {
		if isOurs(l.targets[l.owner]) {
			if l.owner == last && lastTarget.Operand != "" {
				l.targets = append(l.targets, "")
			}
			return true
		}
	}
	return false
}

// take reports whether a call gets the tail. It is called once for each target that mage itself runs, in their order.
func (l *commandLine) take(t verbs.Target, operand string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.hidden {
		length := 1
		if t.Operand != "" && operand != "--" {
			length = 2
		}
		return len(l.targets) == length // The only target, perhaps under an alias.
	}
	if l.owner < 0 {
		return true
	}
	isThisCall := func(i int) bool {
		named, _ := l.targetAt(i)
		return named.Name == t.Name && (t.Operand == "" || l.targets[i+1] == operand)
	}
	if !isThisCall(l.owner) {
		return false
	}
	earlier := 0
	for i := range l.owner {
		if strings.EqualFold(l.targets[i], l.targets[l.owner]) && isThisCall(i) && !l.isOperand(i) {
			earlier++
		}
	}
	l.calls++
	return l.calls > earlier
}

// isOperand reports whether word i is an operand, as "backup" is in "run backup" where the imports have no alias.
func (l *commandLine) isOperand(i int) bool {
	before, _ := l.targetAt(i - 1)
	return before.Operand != "" && !strings.Contains(l.targets[i], ":")
}

// targetAt returns our target whose name word i has, whatever its alias. The word may still mean a user's own target.
func (l *commandLine) targetAt(i int) (verbs.Target, bool) {
	if i < 0 {
		return verbs.Target{}, false
	}
	return find(strings.ToLower(l.targets[i][strings.LastIndexByte(l.targets[i], ':')+1:]))
}

// shouldWarn reports, only once, that there are words after -- which none of our targets will take.
func (l *commandLine) shouldWarn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.warned || len(l.tail) < 2 || l.hidden {
		return false
	}
	l.warned = true
	return true
}

func find(name string) (verbs.Target, bool) {
	for _, t := range verbs.Targets() {
		if t.Name == name {
			return t, true
		}
	}
	return verbs.Target{}, false
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }
