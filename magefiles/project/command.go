package project

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

const wantCommand = `a command, as a string (quote one that holds ": ") or a list of words`

// command reads a command. It refuses the two forms in which several commands look like one: the later ones would
// become arguments of the first, and could never fail. It decides by the text alone, so that a file is valid on every
// machine or on none.
func command(to *[]string) shape {
	s := commandBy(harness.ParseCommand, to)
	read := s.read
	s.read = func(at place, n *yamltree.Node) {
		before := len(at.owner.faults)
		read(at, n)
		if len(at.owner.faults) > before {
			return
		}
		err := checkFolds(n)
		if n.Kind == yamltree.List {
			err = checkList(n, *to)
		}
		if err != nil {
			at.invalid(n, "%w", err)
		}
	}
	return s
}

var (
	// continuation matches a line that cannot be a command, as it starts with a flag, a quote or an operator.
	continuation = regexp.MustCompile(`^([-+'"&|;)]|\d*[<>])`)
	// openEnd matches text after which a shell expects more.
	openEnd     = regexp.MustCompile(`(^|[^\\][&|;(<>]|(^|[;&|\n])\s*(\{|then|else|do))\s*$`)
	shellOption = regexp.MustCompile(`sh( +[-+\w]+)*? +-\w*c\w* +$`)
)

// checkFolds refuses a line that YAML folds into the previous one, if it begins with a bare word.
func checkFolds(n *yamltree.Node) error {
	for _, offset := range n.Folds {
		before, line := n.Value[:offset], n.Value[offset:]
		quote, inComment := lastContext(before)
		if quote >= 0 && shellOption.MatchString(before[:quote]) { // the quotes hold the script of sh -c
			before = before[quote+1:]
			quote, inComment = lastContext(before)
		}
		switch word, _, _ := strings.Cut(line, " "); {
		case quote >= 0:
		case strings.HasSuffix(before, ` \ `):
			return errors.New("YAML joins these lines itself, so the backslash escapes a space; remove it")
		case inComment, !continuation.MatchString(line) && !openEnd.MatchString(before):
			return fmt.Errorf("YAML joins the line that starts with %q to the one before; for several commands, "+
				"start the value with | and put each on a line below it; for one command, move that word up "+
				"or quote it", strings.TrimSpace(word))
		}
	}
	return nil
}

// lastContext says where a piece of shell code ends: in the quotes that open at an offset (else -1), or in a comment.
func lastContext(code string) (quote int, inComment bool) {
	quote = -1
	for i := 0; i < len(code); i++ {
		switch c := code[i]; {
		case inComment:
			inComment = c != '\n'
		case c == '\\' && (quote < 0 || code[quote] == '"'):
			i++
		case quote >= 0:
			if c == code[quote] {
				quote = -1
			}
		case c == '\'', c == '"':
			quote = i
		case c == '#':
			inComment = i == 0 || strings.Contains(" \t\n", code[i-1:i])
		}
	}
	return quote, inComment
}

// checkList refuses a list whose items are whole command lines or scripts.
func checkList(n *yamltree.Node, list []string) error {
	several := fmt.Sprintf("a list holds the words of one command; to run each item, write the string %q",
		strings.Join(list, " && "))
	switch {
	case isCommandLines(list):
		return fmt.Errorf("%q is not a program: %s; if it is a path with a space, quote it in a string",
			list[0], several)
	case isScripts(list):
		return fmt.Errorf("%s may never run: %s; to pass it to %s, write the string %q",
			list[1], several, list[0], strings.Join(list, " "))
	}
	for i, item := range n.Items {
		if len(item.Folds) > 0 && shellOption.MatchString(strings.Join(list[:i], " ")+" ") {
			return checkFolds(item)
		}
	}
	return nil
}

// isCommandLines tells a first item with arguments from the path of a program that has a space in it.
func isCommandLines(list []string) bool {
	program, arguments, hasSpace := strings.Cut(list[0], " ")
	isOneWord := func(item string) bool { return !strings.Contains(item, " ") || strings.HasPrefix(item, "-") }
	return hasSpace && (!strings.ContainsAny(program, `/\$`) || strings.HasPrefix(arguments, "-") ||
		len(list) > 1 && !slices.ContainsFunc(list, isOneWord))
}

var scriptName = regexp.MustCompile(`^[^-].*\.(sh|bash|zsh|py|js|mjs|cjs|ts|rb|pl|php|bat|cmd|ps1)$`)

// isScripts reports whether every item is named as a script is: with a script's extension, or with none and
// in the directory of the first item.
func isScripts(list []string) bool {
	dir, _ := path.Split(list[0])
	isBeside := func(name string) bool {
		own, file := path.Split(name)
		return own == dir && dir != "" && dir[0] != '$' && file != "" && !strings.Contains(file, ".")
	}
	var withExtension, beside int
	for _, item := range list {
		name, _, _ := strings.Cut(item, " ")
		if scriptName.MatchString(name) {
			withExtension++
			name = strings.TrimSuffix(name, path.Ext(name))
		}
		if isBeside(name) {
			beside++
		}
	}
	return len(list) > 1 && max(withExtension, beside) == len(list)
}

func commandBy(split func(string) ([]string, error), to *[]string) shape {
	return shape{form: "command", read: func(at place, n *yamltree.Node) {
		var err error
		if n.Kind == yamltree.Scalar {
			*to, err = split(n.Value)
		} else if at.expect(n, yamltree.List, wantCommand) {
			*to = at.words(n)
		} else {
			return
		}
		if err != nil {
			at.invalid(n, "%w", err)
		} else if len(*to) == 0 {
			at.invalid(n, "the command is empty")
		}
	}}
}

// arguments is a command without its program, so it may be empty.
func arguments(to *[]string) shape {
	s := commandBy(splitArguments, to)
	read := s.read
	s.read = func(at place, n *yamltree.Node) {
		if n.Kind != yamltree.List || len(n.Items) > 0 {
			read(at, n)
		}
	}
	return s
}

func splitArguments(line string) ([]string, error) {
	const program = "program"
	list, err := harness.ParseCommand(program + " " + strings.NewReplacer("\\\n", "", "\n", " ").Replace(line))
	if err != nil {
		return nil, err
	}
	if list[0] != program {
		return nil, errors.New("no shell reads these arguments; quote the shell syntax in them, or write a list")
	}
	return list[1:], nil
}

func commands(to *[][]string) shape {
	return shape{form: "commands", read: func(at place, n *yamltree.Node) {
		items := n.Items
		if n.Kind == yamltree.Scalar {
			items = []*yamltree.Node{n}
		} else if !at.expect(n, yamltree.List, "a list of commands") {
			return
		}
		for i, item := range items {
			var cmd []string
			at := at.down(strconv.Itoa(i))
			if at.untagged(item) {
				command(&cmd).read(at, item)
			}
			if len(cmd) > 0 && strings.HasPrefix(cmd[0], "-") {
				at.invalid(item,
					"%q is not a program; each item is a whole command, so write one list of words as [[...]]", cmd[0])
			}
			*to = append(*to, cmd)
		}
	}}
}
