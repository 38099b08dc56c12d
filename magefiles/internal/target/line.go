package target

import (
	"slices"
	"strings"
	"sync"
)

// commandLine decides which call of a target gets the words after --.
type commandLine struct {
	// targets holds the targets and their arguments, and words what followed.
	targets, words []string

	mu     sync.Mutex
	calls  int // of the last target named
	warned bool
}

// cut returns how many of the arguments are mage's.
func (l *commandLine) cut(args []string) int {
	end := slices.Index(args, "--")
	if end < 0 {
		return len(args)
	}
	l.targets, l.words = slices.Clone(args[:end]), slices.Clone(args[end+1:])
	// A compiled magefile has flags of its own.
	for len(l.targets) > 0 && strings.HasPrefix(l.targets[0], "-") {
		flag := l.targets[0]
		if l.targets = l.targets[1:]; strings.TrimLeft(flag, "-") == "t" && len(l.targets) > 0 {
			l.targets = l.targets[1:]
		}
	}
	return end
}

// take is called once for each target that mage itself runs, in their order.
func (l *commandLine) take(name string, args []string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.targets) - 1 - len(args)
	if last <= 0 {
		return l.words // The only target, perhaps under an alias.
	}
	matches := func(i int) bool {
		// In "scratch:run backup", the second word is an app.
		if !strings.Contains(l.targets[i], ":") && (l.names(i-1, "run") || l.names(i-1, "up") || l.names(i-1, "suite")) {
			return false
		}
		return l.names(i, name) && slices.Equal(l.targets[i+1:i+1+len(args)], args)
	}
	if !matches(last) {
		return nil
	}
	earlier := 0
	for i := range last {
		if matches(i) && strings.EqualFold(l.targets[i], l.targets[last]) {
			earlier++
		}
	}
	if l.calls++; l.calls <= earlier {
		return nil
	}
	return l.words
}

// names reports whether a word is the target, whatever its import is called.
func (l *commandLine) names(i int, name string) bool {
	return i >= 0 && strings.EqualFold(l.targets[i][strings.LastIndexByte(l.targets[i], ':')+1:], name)
}

// stray reports, once, that there are words which no target of ours will take.
func (l *commandLine) stray() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.targets)
	if l.warned || len(l.words) == 0 || l.names(n-1, "safe") || l.names(n-1, "backup") || l.names(n-1, "sweep") || l.names(n-2, "run") || l.names(n-2, "suite") {
		return false
	}
	l.warned = true
	return true
}
