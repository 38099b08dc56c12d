//go:build !nohttp

package accidents

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOwnServer(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	reply, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	tell("own-server", reply.Body.Close())
}
