package desk

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Only this test has a lease.
func TestApproveFlow(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(Approve))
	defer server.Close()
	reply, err := http.Get(server.URL + "/?request=leave")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body, err := io.ReadAll(reply.Body); err != nil || string(body) != "approved leave" {
		t.Fatalf("body %q, error %v", body, err)
	}
}

// A recorder needs no socket.
func TestARequestNeedsAName(t *testing.T) {
	t.Parallel()
	reply := httptest.NewRecorder()
	Approve(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	if reply.Code != http.StatusBadRequest {
		t.Fatalf("status %d", reply.Code)
	}
}
