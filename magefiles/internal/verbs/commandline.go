package verbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// A request is a command line that fits its verb's usage.
type request struct {
	verb, operand string
	// flags maps the name of each flag that was given to its value.
	flags map[string]string
	// words are the arguments after --.
	words []string
}

// Main runs the verb that the arguments of the scratch command ask for.
func (c Caller) Main(ctx context.Context, args []string) error {
	r, err := parse(args)
	if err != nil {
		return c.Fail("scratch", Usage("%w", err))
	}
	return c.dispatch(ctx, r)
}

// RunTarget runs the verb of a mage target. args are the flags and words that follow the operand.
func (c Caller) RunTarget(ctx context.Context, t Target, operand string, args []string) error {
	r, err := t.parse(operand, args)
	if err != nil {
		return c.Fail(t.FullName(), Usage("%w\nusage: %s", err, t.usage()))
	}
	return c.dispatch(ctx, r)
}

func (c Caller) dispatch(ctx context.Context, r request) error {
	v, _ := findVerb(r.verb) // The parser has checked the name.
	c.flags = r.flags
	return v.run(ctx, c, r)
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
	v, err := findVerb(name)
	if err != nil {
		return request{}, err
	}
	r, err := v.parse(args[1:])
	if err != nil {
		return r, fmt.Errorf("%w\nusage: %s", err, v.usage())
	}
	if r.verb == "help" && r.operand != "" {
		_, err = findVerb(r.operand)
	}
	return r, err
}

// parse reads the arguments that follow a target's operand. If the verb takes no words, its flags may also follow --,
// which is the only place for them in Task.
func (t Target) parse(operand string, args []string) (request, error) {
	v := t.Verb
	if i := slices.Index(args, "--"); v.Words == "" && i >= 0 && i+1 < len(args) && isFlag(args[i+1]) {
		args = slices.Concat(args[:i], args[i+1:])
	}
	v.Operand = "" // mage has read it.
	r, err := v.parse(args)
	switch {
	case err != nil || r.verb == "help":
		return r, err
	case operand == "" && t.NeedsOperand():
		return r, fmt.Errorf("the name of the %s is empty", strings.ToLower(t.Operand))
	}
	r.operand = cmp.Or(operand, t.Fixed)
	return r, nil
}

// parse reads the arguments that follow the verb.
func (v Verb) parse(args []string) (request, error) {
	r := request{verb: v.Name, flags: map[string]string{}}
	if i := slices.Index(args, "--"); i >= 0 {
		args, r.words = args[:i], args[i+1:]
	}
	if len(r.words) > 0 && v.Words == "" {
		return r, fmt.Errorf("%s takes no words after --", v.Name)
	}
	if slices.ContainsFunc(args, isHelp) {
		return request{verb: "help", operand: v.Name}, nil
	}
	for len(args) > 0 {
		arg, used := args[0], 1
		hasRoom := v.Operand != "" && r.operand == ""
		switch flag, known := v.findFlag(arg); {
		case isFlag(arg) && known:
			value, length, err := flag.parse(args)
			if err != nil {
				return r, err
			}
			if earlier := r.flags[flag.Name]; flag.Repeats && earlier != "" {
				value = earlier + string(os.PathListSeparator) + value
			}
			r.flags[flag.Name], used = value, length
		case arg == "":
			return r, errors.New("an argument is empty")
		case v.Words != "" && (isFlag(arg) || !hasRoom || strings.HasPrefix(arg, ".")):
			return r, fmt.Errorf("unexpected %q; the words of a command, a suite or go test come after --", arg)
		case isFlag(arg):
			return r, fmt.Errorf("%s has no flag %s", v.Name, arg)
		case !hasRoom:
			return r, fmt.Errorf("unexpected %q", arg)
		default:
			r.operand = arg
		}
		args = args[used:]
	}
	if r.operand == "" && isRequired(v.Operand) {
		return r, fmt.Errorf("%s needs the name of an %s in scratch.yaml", v.Name, strings.ToLower(v.Operand))
	}
	return r, nil
}

// findFlag finds the flag that an argument names, with one dash or two.
func (v Verb) findFlag(arg string) (Flag, bool) {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	for _, flag := range v.Flags {
		if strings.TrimLeft(flag.Name, "-") == name || flag.Short == "-"+name {
			return flag, true
		}
	}
	return Flag{}, false
}

// parse reads "--flag", "--flag=value" or "--flag value" from the start of args.
func (f Flag) parse(args []string) (value string, used int, err error) {
	_, value, hasEquals := strings.Cut(args[0], "=")
	switch {
	case f.Value == "" && hasEquals:
		return "", 0, fmt.Errorf("%s takes no value", f.Name)
	case f.Value == "":
		return "1", 1, nil
	case value != "":
		return value, 1, nil
	case !hasEquals && len(args) > 1 && args[1] != "" && !isFlag(args[1]):
		return args[1], 2, nil
	}
	return "", 0, fmt.Errorf("%s needs a value", f.Name)
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }

func isHelp(arg string) bool { return arg == "-h" || arg == "--help" || arg == "-help" }

func findVerb(name string) (Verb, error) {
	var names []string
	for _, v := range table() {
		if v.Name == name {
			return v, nil
		}
		names = append(names, v.Name)
	}
	return Verb{}, fmt.Errorf("scratch has no verb %q; %s", name, words.Hint(name, names))
}
