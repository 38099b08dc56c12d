// Package words splits command lines and finds the word that a typo meant.
// It imports nothing of this repository.
package words

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
)

// Shape splits the argument shape of a program rule into words, by the quoting rules of a POSIX shell. Nothing
// expands, and ${...} stays in one word. A shape describes one command, so an operator that starts no placeholder,
// a command substitution and a second command are errors unless they are quoted.
func Shape(line string) ([]string, error) { return split(line, true) }

var placeholders = []string{"<any>", "<fixture>", "<source>", "<rest>", "<program>"}

// Arguments is Shape for the words in a variable such as TEST_ARGS. Shell
// operators are plain text there, so -run A|B needs no extra quotes.
func Arguments(line string) ([]string, error) { return split(line, false) }

// split treats a shell operator as plain text if isCommand is false, or where it
// starts one of the placeholders.
func split(line string, isCommand bool) ([]string, error) {
	var (
		words  []string
		word   strings.Builder
		inWord bool
		braces int
	)
	for rest := line; rest != ""; {
		c, text, size := rest[0], rest[:1], 1
		switch {
		case strings.HasPrefix(rest, "\\\n"):
			rest = rest[2:]
			continue
		case c == '\\' && backslashSeparates && (len(rest) == 1 || strings.IndexByte(escapable, rest[1]) < 0):
		case c == '\\':
			if len(rest) == 1 {
				return nil, errors.New("the line ends in a backslash; double it or remove it")
			}
			text, size = rest[1:2], 2
		case c == '\'' || c == '"':
			if text, size = quoted(rest); size == 0 {
				return nil, fmt.Errorf("a %c quote is never closed", c)
			}
		case strings.HasPrefix(rest, "$$"):
			text, size = "$$", 2
		case strings.HasPrefix(rest, "${"):
			braces++
		case braces > 0:
			if c == '}' {
				braces--
			}
		case c == '#' && !inWord:
			comment, _, _ := strings.Cut(rest, "\n")
			rest = rest[len(comment):]
			continue
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			if inWord {
				words = append(words, word.String())
				word.Reset()
			}
			inWord, rest = false, rest[1:]
			// An indented line, or one that starts with a flag, continues the command.
			if isCommand && c == '\n' && len(words) > 0 && rest != "" && strings.IndexByte(" \t\r\n#-", rest[0]) < 0 {
				next, _, _ := strings.Cut(rest, "\n")
				return nil, fmt.Errorf("the line %q is a second command, and a rule is for one; "+
					"indent it if it continues the first", next)
			}
			continue
		case !isCommand:
		case c == '`' || strings.HasPrefix(rest, "$("):
			return nil, needsShell(prefixOf(rest, []string{"`", "$("}))
		case strings.IndexByte(operators, c) >= 0:
			if text = prefixOf(rest, placeholders); text == "" {
				return nil, needsShell(rest[:len(rest)-len(strings.TrimLeft(rest, operators))])
			}
			size = len(text)
		}
		word.WriteString(text)
		inWord, rest = true, rest[size:]
	}
	if braces > 0 {
		return nil, errors.New("a ${ is never closed")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

const operators = "|&;<>"

// backslashSeparates is set where a backslash is part of a path, as in .\app.exe. It then escapes only what is in
// escapable, so that a line that escapes those reads the same on every system.
var backslashSeparates = runtime.GOOS == "windows"

const escapable = operators + " \t'\"`\\"

// quoted reads the quoted text that starts s. The size is 0 if it never ends.
func quoted(s string) (text string, size int) {
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == s[0]:
			return b.String(), i + 1
		case s[0] == '"' && s[i] == '\\' && i+1 < len(s) && strings.IndexByte("$`\"\\\n", s[i+1]) >= 0:
			i++
			if s[i] != '\n' {
				b.WriteByte(s[i])
			}
		default:
			b.WriteByte(s[i])
		}
	}
	return "", 0
}

func prefixOf(s string, candidates []string) string {
	for _, c := range candidates {
		if strings.HasPrefix(s, c) {
			return c
		}
	}
	return ""
}

func needsShell(op string) error {
	if op == "<" {
		return fmt.Errorf("unquoted < starts none of %s; quote it", strings.Join(placeholders, " "))
	}
	return fmt.Errorf("unquoted %s is shell syntax, and a rule is for the words of one command; quote it", op)
}
