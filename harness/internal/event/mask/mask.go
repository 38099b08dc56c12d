// Package mask keeps the values that `pass` takes from the caller out of the toolkit's own output.
//
// Like the environment that they come from, the values belong to the whole process: once one has been added, every
// log tail, event and error masks it, whichever app or test it was passed to.
package mask

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Mark stands where a value was.
const Mark = "***"

const (
	// A text below this length, such as 1 or off, is a setting. Masking it would make all output unreadable.
	shortest = 4
	// A text below this length, such as test or 5432, is masked only where it is a whole word.
	shortestInWord = 8
)

var known struct {
	sync.RWMutex
	// values maps each value to the name of its variable. forms holds every text that is masked.
	values map[string]string
	forms  []string
}

// Add masks the value of a variable from now on.
func Add(name, value string) {
	known.Lock()
	defer known.Unlock()
	if _, has := known.values[value]; has || isSetting(value) || isPlace(value) {
		return
	}
	if known.values == nil {
		known.values = map[string]string{}
	}
	known.values[value] = name
	known.forms = append(known.forms, formsOf(value)...)
}

// Values maps each value that was added to the name of its variable, for another process to [Add].
func Values() map[string]string {
	known.RLock()
	defer known.RUnlock()
	return maps.Clone(known.values)
}

func isSetting(text string) bool {
	return len(text) < shortest || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// isPlace reports whether a value is an absolute path on this machine, as JAVA_HOME is: its top directory exists.
// Such a name is no secret, and a report must be able to show the paths below it.
func isPlace(value string) bool {
	top := filepath.Clean(value)
	for parent := filepath.Dir(top); parent != filepath.Dir(parent); parent = filepath.Dir(top) {
		top = parent
	}
	_, err := os.Stat(top)
	return err == nil && filepath.IsAbs(value)
}

// formsOf returns the texts that give a value away: the value, each of its lines and the password of a URL, each also
// as it reads inside quotes and inside a URL.
func formsOf(value string) (forms []string) {
	parts := append([]string{value}, strings.Split(value, "\n")...)
	if u, err := url.Parse(value); err == nil {
		password, _ := u.User.Password()
		parts = append(parts, password)
	}
	if match := passwordInDSN().FindStringSubmatch(value); match != nil {
		parts = append(parts, strings.Join(match[1:], ""))
	}
	for _, part := range parts {
		if part = strings.TrimSpace(part); !isSetting(part) {
			quoted := strconv.Quote(part)
			inJSON, _ := json.Marshal(part) // a string always can be
			forms = append(forms, part, quoted[1:len(quoted)-1], string(inJSON[1:len(inJSON)-1]), url.QueryEscape(part))
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

func forms() []string {
	known.RLock()
	defer known.RUnlock()
	return known.forms // Add only appends
}

// A span is a part of a text that is masked.
type span struct{ start, end int }

// find returns the spans of the forms in order. Those that overlap are joined.
func find(text string, forms []string) (joined []span) {
	isWord := func(i int) bool {
		return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	var all []span
	for _, form := range forms {
		for from := 0; ; from++ {
			i := strings.Index(text[from:], form)
			if i < 0 {
				break
			}
			from += i
			if end := from + len(form); len(form) >= shortestInWord || !isWord(from-1) && !isWord(end) {
				all = append(all, span{from, end})
			}
		}
	}
	slices.SortFunc(all, func(a, b span) int { return a.start - b.start })
	for _, s := range all {
		if last := len(joined) - 1; last >= 0 && s.start < joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// replace returns text[from:to] with a Mark for each span that reaches into it.
func replace(text string, spans []span, from, to int) string {
	var b strings.Builder
	for _, s := range spans {
		if s.end > from && s.start < to {
			b.WriteString(text[from:max(from, s.start)] + Mark)
			from = min(s.end, to)
		}
	}
	return b.String() + text[from:to]
}

// Text masks the values in a text.
func Text(text string) string { return From(text, 0) }

// From returns the text from an offset on, and also masks a value that the offset cuts. For that, the text must
// begin [Longest] bytes earlier.
func From(text string, offset int) string {
	return replace(text, find(text, forms()), offset, len(text))
}

// Longest returns the length of the longest text that is masked.
func Longest() (n int) {
	for _, form := range forms() {
		n = max(n, len(form))
	}
	return n
}

// Setting masks a text that is meant for scratch.yaml. A whole value becomes ${NAME}, which expands to it again.
func Setting(text string) string {
	values := Values()
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	for _, value := range slices.SortedFunc(maps.Keys(values), longestFirst) {
		for _, s := range slices.Backward(find(text, []string{value})) {
			if s.end-s.start == len(value) {
				text = text[:s.start] + "${" + values[value] + "}" + text[s.end:]
			}
		}
	}
	return Text(text)
}

// A Writer masks a stream. It holds back only an end that may be the start of a value.
type Writer struct {
	To io.Writer
	// held starts with the last byte that was passed on, if skip is 1, because that byte may be part of a word.
	held string
	skip int
}

func (w *Writer) Write(data []byte) (int, error) {
	text, forms := w.held+string(data), forms()
	end := len(text)
	for _, form := range forms {
		for i := max(w.skip, len(text)-len(form)); i < end; i++ {
			if strings.HasPrefix(form, text[i:]) {
				end = i
			}
		}
	}
	spans := find(text, forms)
	for _, s := range spans {
		if s.start < end && end < s.end {
			end = max(s.start, w.skip)
		}
	}
	return len(data), w.pass(text, spans, end)
}

// Flush passes on what was held back. Call it at the end of the stream.
func (w *Writer) Flush() error { return w.pass(w.held, find(w.held, forms()), len(w.held)) }

func (w *Writer) pass(text string, spans []span, end int) error {
	masked := replace(text, spans, w.skip, end)
	w.skip = min(end, 1)
	w.held = text[end-w.skip:]
	if masked == "" {
		return nil
	}
	_, err := io.WriteString(w.To, masked)
	return err
}

// passwordInDSN finds the password in MySQL's user:password@tcp(host), and in a list of keys with password=.
var passwordInDSN = lazy.Regexp(`^[^:@/]*:(.+)@\w*[(/]|(?i:password|pwd)\s*=\s*(?:'([^']*)'|([^\s;&]+))`)
