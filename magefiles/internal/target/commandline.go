package target

import (
	"slices"
	"strings"
	"sync"
)

// wordTakers lists the targets that take words after --, each with the number of its own arguments.
var wordTakers = map[string]int{"safe": 0, "backup": 0, "sweep": 0, "run": 1, "suite": 1, "exec": 1}

// appTakers lists the other targets whose one argument is an app.
var appTakers = []string{"up", "down", "restart", "reset", "status", "logs", "env", "shell"}

// commandLine holds the arguments of a magefile, and decides which call of a target gets the words after --.
type commandLine struct {
	// targets holds the targets and their arguments, and words what follows the separator.
	targets, words []string
	// separator is the index of -- in the arguments, or -1.
	separator int
	// hidden is set if mage was kept from seeing the separator and the words.
	hidden bool

	mu     sync.Mutex
	calls  int // of the last target named
	warned bool
}

func parseCommandLine(args []string) *commandLine {
	l := &commandLine{separator: slices.Index(args, "--")}
	if l.separator < 0 {
		return l
	}
	l.targets, l.words = slices.Clone(args[:l.separator]), slices.Clone(args[l.separator+1:])
	// A compiled magefile has flags of its own. Only -t takes a value.
	for len(l.targets) > 0 && strings.HasPrefix(l.targets[0], "-") {
		flag := l.targets[0]
		l.targets = l.targets[1:]
		if strings.TrimLeft(flag, "-") == "t" && len(l.targets) > 0 {
			l.targets = l.targets[1:]
		}
	}
	return l
}

// lastTaker returns the index of the last target if it has the name of one that takes words, else -1.
// The user may have a target of the same name.
func (l *commandLine) lastTaker() int {
	for _, count := range []int{1, 0} {
		i := len(l.targets) - 1 - count
		if want, ok := wordTakers[l.name(i)]; ok && want == count {
			return i
		}
	}
	return -1
}

// take reports whether a call gets the words. It is called once for each target that mage itself runs, in their order.
func (l *commandLine) take(name string, args []string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.targets) - 1 - len(args)
	switch {
	case last == 0:
		return true // The only target, perhaps under an alias.
	case !l.hidden:
		return false
	case last < 0:
		return true // The default target.
	}
	matches := func(i int) bool {
		// In "scratch:run backup", the second word is an app.
		before := l.name(i - 1)
		if !strings.Contains(l.targets[i], ":") && (wordTakers[before] > 0 || l.takesApp(i-1)) {
			return false
		}
		return l.name(i) == name && slices.Equal(l.targets[i+1:i+1+len(args)], args)
	}
	if !matches(last) {
		return false
	}
	earlier := 0
	for i := range last {
		if matches(i) && strings.EqualFold(l.targets[i], l.targets[last]) {
			earlier++
		}
	}
	l.calls++
	return l.calls > earlier
}

// takesApp reports whether word i is one of the appTakers. A user's own target may well be called reset or down, and
// take no argument, so those count only under the usual alias.
func (l *commandLine) takesApp(i int) bool {
	name := l.name(i)
	return name == "up" || slices.Contains(appTakers, name) && strings.EqualFold(l.targets[i], "scratch:"+name)
}

// name returns word i in lower case, without the alias of its import.
func (l *commandLine) name(i int) string {
	if i < 0 {
		return ""
	}
	return strings.ToLower(l.targets[i][strings.LastIndexByte(l.targets[i], ':')+1:])
}

// shouldWarn reports, only once, that there are words which none of our targets will take.
func (l *commandLine) shouldWarn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.warned || len(l.words) == 0 || l.hidden {
		return false
	}
	l.warned = true
	return true
}
