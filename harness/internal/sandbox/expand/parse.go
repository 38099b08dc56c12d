package expand

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Parse turns a command string into the words that [Command] takes. A plain command, which has only words, quotes
// and variables, gives its own words. A string with any other shell syntax becomes the script of sh -euc.
func Parse(line string) ([]string, error) {
	p := parser{rest: strings.TrimLeft(line, blanks)}
	words, err := p.command()
	if errors.Is(err, errShellSyntax) {
		return []string{"sh", "-euc", line}, nil
	}
	return words, err
}

const blanks = " \t\n"

var errShellSyntax = errors.New("the command needs a shell")

// shellWords are the reserved words, and the builtins that no program can stand in for.
var shellWords = strings.Fields(`! { } [[ case do done elif else esac fi for function if in then until while
	. : alias bg break cd command continue eval exec exit export fg getopts hash jobs local read readonly return
	set shift source times trap type ulimit umask unalias unset wait`)

// backslashSeparates is set where a backslash is part of a path, as in .\app.exe. It then escapes only what is in
// escapable, so that a line that escapes those characters means the same on every system.
var backslashSeparates = runtime.GOOS == "windows"

const escapable = "|&;<>()'\"`\\" + blanks

var (
	assignment = lazy.Regexp(`^[A-Za-z_]\w*=`)
	// plainReference matches $NAME, ${NAME} and ${NAME:-default}, if the default has only text and such references.
	plainReference = lazy.Regexp(`^\$([A-Za-z_]\w*|\{[A-Za-z_]\w*(:-([\w ./:,=@%+-]|` +
		`\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*(:-[\w ./:,=@%+-]*)?\})*)?\})`)
)

// A parser reads a plain command. It stops with errShellSyntax at anything else.
type parser struct {
	rest string
	// word is the current word, spelled for [Word].
	word         []byte
	hasVariables bool
}

func (p *parser) command() ([]string, error) {
	var words []string
	var hasVariables []bool
	for {
		if err := p.skipBlanks(); err != nil {
			return nil, err
		}
		if p.rest == "" {
			break
		}
		if p.rest[0] == '#' || p.rest[0] == '~' || len(words) == 0 && assignment().MatchString(p.rest) {
			return nil, errShellSyntax
		}
		if err := p.readWord(); err != nil {
			return nil, err
		}
		words, hasVariables = append(words, string(p.word)), append(hasVariables, p.hasVariables)
		if slices.Contains(shellWords, words[0]) {
			return nil, errShellSyntax
		}
	}
	for _, i := range scriptIndexes(words) {
		if hasVariables[i] { // In sh -c "echo $X" it is an outer shell that expands $X.
			return nil, errShellSyntax
		}
		words[i] = strings.ReplaceAll(words[i], "$$", "$") // Command leaves a script as it is.
	}
	return words, nil
}

func (p *parser) skipBlanks() error {
	for {
		p.rest = strings.TrimLeft(p.rest, " \t")
		if !strings.HasPrefix(p.rest, "\\\n") {
			break
		}
		p.rest = p.rest[2:]
	}
	switch next := strings.TrimLeft(p.rest, blanks); {
	case next == "":
		p.rest = ""
	case p.rest[0] == '\n' && next[0] == '-':
		// The shell would first run the lines above without their flags.
		line, _, _ := strings.Cut(next, "\n")
		return fmt.Errorf(`the line %q would run as a command of its own; end the line above it with \, `+
			"or start the value with > and indent all its lines alike", line)
	case p.rest[0] == '\n':
		return errShellSyntax
	}
	return nil
}

func (p *parser) readWord() (err error) {
	p.word, p.hasVariables = nil, false
	for inBrackets := false; err == nil && p.rest != "" && !strings.Contains(blanks, p.rest[:1]); {
		switch c := p.rest[:1]; {
		case strings.Contains("|&;<>()`*?", c), c == "]" && inBrackets:
			return errShellSyntax
		case c == "'":
			text, rest, closed := strings.Cut(p.rest[1:], "'")
			if !closed {
				return errors.New("a ' quote is never closed")
			}
			p.word, p.rest = append(p.word, Quote(text)...), rest
		case c == `"`:
			err = p.readDoubleQuoted()
		case c == "$":
			err = p.readDollar()
		case c != `\`, backslashSeparates && (len(p.rest) == 1 || !strings.Contains(escapable, p.rest[1:2])):
			inBrackets = inBrackets || c == "["
			p.readLiteral()
		case len(p.rest) == 1:
			return errors.New("the line ends in a backslash; double it or remove it")
		default:
			p.readEscape()
		}
	}
	return err
}

func (p *parser) readDoubleQuoted() error {
	for p.rest = p.rest[1:]; p.rest != ""; {
		switch c := p.rest[0]; {
		case c == '"':
			p.rest = p.rest[1:]
			return nil
		case c == '`':
			return errShellSyntax
		case c == '$':
			if err := p.readDollar(); err != nil {
				return err
			}
		case c == '\\' && len(p.rest) > 1 && strings.Contains("$`\"\\\n", p.rest[1:2]):
			p.readEscape()
		default:
			p.readLiteral()
		}
	}
	return errors.New(`a " quote is never closed`)
}

func (p *parser) readLiteral() { p.word, p.rest = append(p.word, Quote(p.rest[:1])...), p.rest[1:] }

func (p *parser) readEscape() {
	if p.rest = p.rest[1:]; p.rest[0] == '\n' {
		p.rest = p.rest[1:]
	} else {
		p.readLiteral()
	}
}

func (p *parser) readDollar() error {
	reference := plainReference().FindString(p.rest)
	after := p.rest[max(len(reference), 1):]
	switch {
	case strings.HasPrefix(after, "\\\n"): // the name may go on in the next line
		return errShellSyntax
	case reference == "" && after != "" && strings.Contains("{(['$@*#?!-0123456789", after[:1]):
		return errShellSyntax
	case reference == "":
		p.readLiteral()
		return nil
	case reference[1] != '{' && strings.IndexAny(after, `'"\`) == 0:
		reference = "${" + reference[1:] + "}" // without its quotes, the text that follows would lengthen the name
	}
	p.word, p.rest, p.hasVariables = append(p.word, reference...), after, true
	return nil
}
