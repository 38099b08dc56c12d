package proof

import (
	"net/url"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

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
