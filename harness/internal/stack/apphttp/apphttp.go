// Package apphttp sends HTTP requests to an app so that only that app can answer: with
// no proxy, no redirect, and no connection kept from before a restart.
package apphttp

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// transport accepts any certificate, because an app under test makes its own. Callers know the app by its socket.
var transport = &http.Transport{
	DisableKeepAlives: true, MaxResponseHeaderBytes: 1 << 20, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
}

// Get sends one request. The caller closes the reply's body.
func Get(ctx context.Context, url string, headers map[string]string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// Dev servers answer 404 to a request that accepts no HTML.
	request.Header.Set("Accept", "*/*")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host // net/http ignores the header
	}
	return transport.RoundTrip(request)
}

// Status returns a reply's status code with its standard text, not the text that the server sent.
func Status(reply *http.Response) string {
	return strings.TrimSpace(strconv.Itoa(reply.StatusCode) + " " + http.StatusText(reply.StatusCode))
}

// CheckPath returns an error if path cannot be appended to an app's base URL.
func CheckPath(path string) error {
	if _, err := url.ParseRequestURI(path); err != nil || !strings.HasPrefix(path, "/") {
		return fmt.Errorf("%q is not a path that starts with /, such as /healthz; "+
			"the host and port are the app's own", path)
	}
	return nil
}
