package expand

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/internal/shell"
)

// Command expands the words of a command, except for the script after a shell's -c. The shell expands that itself,
// so it sees what the script has assigned, and never parses a value as code.
func Command(words []string, lookup Lookup) ([]string, error) {
	out, scripts := slices.Clone(words), scriptIndexes(words)
	for i, word := range words {
		if slices.Contains(scripts, i) {
			continue
		}
		var err error
		if out[i], err = Word(word, lookup); err != nil {
			return nil, err
		}
	}
	return out, nil
}

var shellName = lazy.Regexp(`(^|[/\\])((|a|ba|da|k|mk|z|c|tc|fi)sh)(\.exe)?$|^\$\{?(\w*SHELL|BASH)(:-.*)?\}?$`)

// scriptIndexes finds the scripts in a command. A shell may stand anywhere, as it does behind env or timeout.
func scriptIndexes(words []string) (indexes []int) {
	for i := 0; i < len(words); i++ {
		if !shellName().MatchString(words[i]) {
			continue
		}
		if operand, isScript := firstOperand(words[i+1:]); isScript {
			i += 1 + operand
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// firstOperand skips the options of a shell. The operand after them is a script if -c was one of them.
func firstOperand(args []string) (index int, isScript bool) {
	for ; index < len(args); index++ {
		switch arg := args[index]; {
		case arg == "--", arg == "-":
			return index + 1, isScript && index+1 < len(args)
		case arg == "--rcfile", arg == "--init-file":
			index++
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-"), strings.HasPrefix(arg, "+"):
			isScript = isScript || strings.Contains(arg, "c")
			index += strings.Count(strings.ToLower(arg), "o") // as in -o pipefail
		default:
			return index, isScript
		}
	}
	return index, false
}

// AppendArgs gives an expanded command the words that the user has put after --. A script that reads its parameters
// gets the words as "$@". Any other script gets them at the end of its last command, as an npm script does.
// That is an error if the last command is part of a pipeline, where tee would take a test file for its output.
func AppendArgs(command, args []string) ([]string, error) {
	scripts := scriptIndexes(command)
	if len(scripts) == 0 || len(args) == 0 {
		return slices.Concat(command, args), nil
	}
	at := scripts[len(scripts)-1]
	script := strings.TrimSpace(command[at])
	code := withoutLiterals(script)
	if parameter().MatchString(code) {
		if at == len(command)-1 {
			return slices.Concat(command, []string{"sh"}, args), nil // the first word after a script is its $0
		}
		return slices.Concat(command, args), nil
	}
	if closedEnd().MatchString(code) {
		return nil, errors.New(`the script does not end in a command that can take the words after --; ` +
			`write "$@" where they belong`)
	}
	if pipedEnd().MatchString(withoutSubstitutions(code)) {
		return nil, errors.New(`the script ends in a pipeline, whose last command would get the words after --; ` +
			`write "$@" where they belong`)
	}
	for _, arg := range args {
		script += " " + shell.Quote(arg)
	}
	return slices.Concat(command[:at], []string{script}, command[at+1:]), nil
}

var (
	parameter = lazy.Regexp(`\$\{?[@*1]`)
	// closedEnd matches a here-document, and a script that ends in a comment, a separator, an assignment,
	// a compound command or exit.
	closedEnd = lazy.Regexp(`<<|(^|\s)#$|[;&)\\]$|(^|[;&|\n])\s*(fi|done|esac|\}|\w+=\S*|(exit|wait)\b[^;&|\n]*)$`)
	// pipedEnd matches a script whose last command follows a | or a |&. A line break may follow the pipe, and the
	// command may have redirections such as 2>&1 and >|file.
	pipedEnd = lazy.Regexp(`(^|[^|>])\|&?(\s|#)*([<>]&|&>|>\||[^;&|\n])*$`)
	// quoting matches an escape, a double-quoted text, a single-quoted text or a comment.
	quoting = lazy.Regexp(`(?s)\\.|"(\\.|[^"\\])*"|'[^']*'|(^|\s)#[^\n]*`)
	// substitution matches an innermost pair of parentheses, or a pair of backquotes.
	substitution = lazy.Regexp("\\([^()]*\\)|`[^`]*`")
	escape       = lazy.Regexp(`(?s)\\.`)
)

// withoutLiterals replaces the text that a shell does not interpret by _, and each comment by #.
func withoutLiterals(script string) string {
	return quoting().ReplaceAllStringFunc(script, func(text string) string {
		switch text[0] {
		case '"':
			return parameter().FindString(escape().ReplaceAllString(text, "_")) + "_"
		case '\\', '\'':
			return "_"
		}
		return " #"
	})
}

// withoutSubstitutions replaces each command substitution by _, because a pipe inside one does not end the command
// around it.
func withoutSubstitutions(code string) string {
	for substitution().MatchString(code) {
		code = substitution().ReplaceAllString(code, "_")
	}
	return code
}

// NeedsShell reports whether a command is what [Parse] makes of a string with shell syntax.
func NeedsShell(words []string) bool { return len(words) > 2 && words[0] == "sh" && words[1] == "-euc" }

// Show returns a command on one line, for progress and errors.
func Show(args []string) string {
	if NeedsShell(args) {
		args = args[2:]
	}
	first, rest, hasMore := strings.Cut(strings.TrimSpace(strings.Join(args, " ")), "\n")
	if hasMore {
		return fmt.Sprintf("%s ... (%d lines)", first, 2+strings.Count(rest, "\n"))
	}
	return first
}
