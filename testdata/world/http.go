//go:build linux

package world

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// Get returns the body at a URL. It leaves no connection open, because a live stack would count that as use.
func Get(t testing.TB, url string) string {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get(url)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return string(body)
}
