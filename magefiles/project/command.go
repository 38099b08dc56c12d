package project

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/internal/words"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

const wantCommand = `a command, as a string (quote one that holds ": ") or a list of words`

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

func command(to *[]string) shape { return checkedCommand(to, false) }

// suiteCommand is for a command whose exit code says whether tests passed.
func suiteCommand(to *[]string) shape { return checkedCommand(to, true) }

func checkedCommand(to *[]string, isSuite bool) shape {
	s := commandBy(func(line string) ([]string, error) {
		list, err := words.Split(line)
		if len(list) > 0 && assignment.MatchString(list[0]) {
			return nil, fmt.Errorf("%s before the program needs a shell, and none runs; start the command with env",
				list[0])
		}
		return list, err
	}, to)
	read := s.read
	s.read = func(at place, n *yamltree.Node) {
		before := len(at.owner.faults)
		read(at, n)
		if len(at.owner.faults) > before || len(*to) == 0 {
			return
		}
		if err := checkOneCommand(at.p.Dir, n, (*to)[0]); err != nil {
			at.invalid(n, "%w", err)
		}
		at.checkScriptList(n, *to, isSuite)
	}
	return s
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
	s := commandBy(words.Split, to)
	read := s.read
	s.read = func(at place, n *yamltree.Node) {
		if n.Kind != yamltree.List || len(n.Items) > 0 {
			read(at, n)
		}
	}
	return s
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
