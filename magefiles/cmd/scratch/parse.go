package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// A request is a command line that fits its verb's usage.
type request struct {
	verb, name string
	// flags maps the name of each flag that was given to its value.
	flags map[string]string
	words []string
}

func parse(args []string) (request, error) {
	if len(args) == 0 {
		return request{}, errors.New("scratch needs a verb\n" + overview())
	}
	name := args[0]
	switch {
	case isHelp(name):
		name = "help"
	case name == "--version" || name == "-version":
		name = "version"
	}
	v, err := find(name)
	if err != nil {
		return request{}, err
	}
	r, err := v.parse(args[1:])
	if err != nil {
		return r, fmt.Errorf("%w\nusage: %s", err, v.usage())
	}
	if r.verb == "help" && r.name != "" {
		_, err = find(r.name)
	}
	return r, err
}

// parse reads the arguments that follow the verb.
func (v verb) parse(args []string) (request, error) {
	r := request{verb: v.name, flags: map[string]string{}}
	if i := slices.Index(args, "--"); i >= 0 {
		args, r.words = args[:i], args[i+1:]
	}
	if len(r.words) > 0 && !v.takesWords {
		return r, fmt.Errorf("%s takes no words after --", v.name)
	}
	if slices.ContainsFunc(args, isHelp) {
		return request{verb: "help", name: v.name}, nil
	}
	for len(args) > 0 {
		arg, used := args[0], 1
		isFlag := strings.HasPrefix(arg, "-")
		switch flag, known := v.flag(arg); {
		case isFlag && known:
			value, length, err := flagValue(flag, args)
			if err != nil {
				return r, err
			}
			if earlier := r.flags[flag.Name]; flag.Repeats && earlier != "" {
				value = earlier + string(os.PathListSeparator) + value
			}
			r.flags[flag.Name], used = value, length
		case arg == "":
			return r, errors.New("an argument is empty")
		case v.takesWords && (isFlag || r.name != "" || strings.HasPrefix(arg, ".")):
			return r, fmt.Errorf("unexpected %q; the words of a command, a suite or go test come after --", arg)
		case isFlag:
			return r, fmt.Errorf("%s has no flag %s", v.name, arg)
		case v.operand == "" || r.name != "":
			return r, fmt.Errorf("unexpected %q", arg)
		default:
			r.name = arg
		}
		args = args[used:]
	}
	if r.name == "" && v.operand == "APP" {
		return r, fmt.Errorf("%s needs the name of an app in scratch.yaml", v.name)
	}
	return r, nil
}

// flag finds the flag that an argument names, with one dash or two.
func (v verb) flag(arg string) (verbs.Flag, bool) {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	for _, flag := range v.flags {
		if strings.TrimLeft(flag.Name, "-") == name || flag.Short == "-"+name {
			return flag, true
		}
	}
	return verbs.Flag{}, false
}

// flagValue reads "--flag", "--flag=value" or "--flag value" from the start of args.
func flagValue(flag verbs.Flag, args []string) (value string, used int, err error) {
	_, value, hasEquals := strings.Cut(args[0], "=")
	switch {
	case flag.Value == "" && hasEquals:
		return "", 0, fmt.Errorf("%s takes no value", flag.Name)
	case flag.Value == "":
		return "1", 1, nil
	case value != "":
		return value, 1, nil
	case !hasEquals && len(args) > 1 && args[1] != "" && !strings.HasPrefix(args[1], "-"):
		return args[1], 2, nil
	}
	return "", 0, fmt.Errorf("%s needs a value", flag.Name)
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
