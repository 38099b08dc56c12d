package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// A request is a command line that fits its verb's usage.
type request struct {
	verb, name string
	flags      map[string]bool
	words      []string
}

func parse(args []string) (request, error) {
	if len(args) == 0 {
		return request{}, errors.New("scratch needs a verb\n" + overview())
	}
	r := request{verb: args[0], flags: map[string]bool{}}
	switch {
	case isHelp(r.verb):
		r.verb = "help"
	case r.verb == "--version" || r.verb == "-version":
		r.verb = "version"
	}
	v, err := find(r.verb)
	if err != nil {
		return r, err
	}
	refuse := func(format string, args ...any) (request, error) {
		return r, fmt.Errorf("%s\nusage: %s", fmt.Sprintf(format, args...), v.usage())
	}
	args = args[1:]
	if i := slices.Index(args, "--"); i >= 0 {
		if args, r.words = args[:i], args[i+1:]; len(r.words) > 0 && !v.words {
			return refuse("%s takes no words after --", v.name)
		}
	}
	if slices.ContainsFunc(args, isHelp) {
		return request{verb: "help", name: v.name}, nil
	}
	for _, arg := range args {
		isFlag, flag := strings.HasPrefix(arg, "-"), "--"+strings.TrimLeft(arg, "-")
		switch {
		case isFlag && slices.Contains(v.flags, flag):
			r.flags[flag] = true
		case arg == "":
			return refuse("an argument is empty")
		case v.words && (isFlag || r.name != "" || strings.HasPrefix(arg, ".")):
			return refuse("unexpected %q; words for the suite or for go test come after --", arg)
		case isFlag:
			return refuse("%s has no flag %s", v.name, arg)
		case v.operand == "" || r.name != "":
			return refuse("unexpected %q", arg)
		default:
			r.name = arg
		}
	}
	if r.name == "" && v.operand == "APP" {
		return refuse("%s needs the name of an app in scratch.yaml", v.name)
	}
	if r.verb == "help" && r.name != "" {
		_, err = find(r.name)
	}
	return r, err
}

func isHelp(arg string) bool { return arg == "-h" || arg == "--help" || arg == "-help" }

func find(name string) (verb, error) {
	var names []string
	for _, v := range allVerbs() {
		if v.name == name {
			return v, nil
		}
		names = append(names, v.name)
	}
	return verb{}, fmt.Errorf("scratch has no verb %q; %s", name, words.Hint(name, names))
}
