// Package proof decides whether the paths that an app reports lie in its roots.
package proof

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Limits on a reply, far above real use.
const (
	MaxReply   = 1 << 20
	maxStrings = 20_000
	maxDepth   = 64
	maxKey     = 200
	maxPath    = 4096
)

// Entry is a state path as the app spelled it.
type Entry struct {
	// Key is its place in the reply, below "paths" if there is that key.
	Key  string
	Path string
}

// Parse finds the state paths in a reply: every string under the key "paths",
// or without that key, every string that looks like a path.
func Parse(reply []byte) ([]Entry, error) {
	if len(reply) > MaxReply {
		return nil, fmt.Errorf("the reply is over %d MiB", MaxReply>>20)
	}
	reply = bytes.TrimSpace(bytes.TrimPrefix(reply, []byte("\xef\xbb\xbf")))
	if len(reply) == 0 {
		return nil, errors.New("the reply is empty")
	}
	if reply[0] != '{' || !json.Valid(reply) {
		return nil, fmt.Errorf("the reply is not a JSON object: %.60q", reply)
	}
	// Read tokens: in a map, a repeated key would hide a path.
	p := parser{Decoder: json.NewDecoder(bytes.NewReader(reply))}
	p.UseNumber()
	if err := p.value("", 0, false); err != nil {
		return nil, err
	}
	if p.hasPaths {
		return p.declared, nil
	}
	return p.guessed, nil
}

type parser struct {
	*json.Decoder
	hasPaths          bool
	declared, guessed []Entry
}

func (p *parser) value(key string, depth int, declared bool) error {
	token, err := p.Token()
	switch {
	case err != nil:
		return err
	case depth > maxDepth:
		return fmt.Errorf("the reply nests deeper than %d", maxDepth)
	case len(p.declared)+len(p.guessed) > maxStrings:
		return fmt.Errorf("the reply holds over %d paths", maxStrings)
	case len(key) > maxKey:
		key = strings.ToValidUTF8(key[:maxKey], "")
	}
	if text, ok := token.(string); ok {
		if key == "" || key[0] == '[' {
			key = "paths" + key
		}
		if declared {
			p.declared = append(p.declared, Entry{key, text})
		} else if looksLikePath(text) {
			p.guessed = append(p.guessed, Entry{key, text})
		}
	}
	if _, nested := token.(json.Delim); !nested {
		return nil
	}
	for i := 0; p.More() && err == nil; i++ {
		if token == json.Delim('[') {
			err = p.value(key+"["+strconv.Itoa(i)+"]", depth+1, declared)
		} else {
			err = p.member(key, depth, declared)
		}
	}
	if err == nil {
		_, err = p.Token()
	}
	return err
}

func (p *parser) member(key string, depth int, declared bool) error {
	token, err := p.Token()
	name, ok := token.(string)
	switch {
	case !ok:
		return errors.Join(err, io.ErrUnexpectedEOF)
	case depth == 0 && name == "paths":
		p.hasPaths = true
		return p.value("", 1, true)
	case key != "":
		name = key + "." + name
	}
	return p.value(name, depth+1, declared)
}

// serverURL matches a web URL, or one of any scheme with a host and a port.
var serverURL = lazy.Regexp(`(?i)^((https?|wss?)://|[a-z][a-z0-9+.:-]+://[^/]*:\d+(/|\?|$))`)

func looksLikePath(text string) bool {
	return (strings.ContainsAny(text, `/\`) || strings.HasPrefix(text, "~")) && !serverURL().MatchString(text)
}

var (
	// fileURL matches the start of a URL without a host, such as sqlite:///var/x.db or jdbc:h2:file:/var/x.
	fileURL = lazy.Regexp(`(?i)^(([a-z][a-z0-9+.-]+:)+(//)?|file://localhost)/`)
	// windowsURL captures the path of a URL that goes on with a drive or a backslash, such as sqlite:C:\x.db.
	windowsURL = lazy.Regexp(`(?is)^(?:(?:[a-z][a-z0-9+.-]+:)+/*|file://localhost/)((?:[a-z](?::|%3a)[/\\]|\\).*)`)
)

// withoutScheme returns the path in a URL that names an absolute path, and any other text unchanged.
// Otherwise file:///x would count as a path relative to the app's directory.
func withoutScheme(text string, windows bool) string {
	if match := windowsURL().FindStringSubmatch(text); windows && match != nil {
		return unescape(match[1])
	}
	prefix := fileURL().FindString(text)
	if prefix == "" {
		return text
	}
	path := text[len(prefix)-1:]
	hasHost := strings.HasSuffix(prefix, ":/") && strings.HasPrefix(path, "//") && !strings.HasPrefix(path, "///")
	// Libraries take sqlite://data/x.db for a relative path. On Windows, file://server/share is a network share.
	if hasHost && (!windows || !strings.EqualFold(prefix, "file:/")) {
		return text
	}
	return unescape(path)
}

// unescape leaves a path that is not validly escaped as it is, because many apps do not escape at all.
func unescape(path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		return plain
	}
	return path
}
