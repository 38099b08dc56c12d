package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"testing"
	"time"
)

const seeded = 200_000

type counts struct{ Orders, Mailed int }

func count(t *testing.T) (c counts) {
	t.Helper()
	reply, err := http.Get(os.Getenv("API_URL") + "/orders")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if err := json.NewDecoder(reply.Body).Decode(&c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnOrderIsMailed(t *testing.T) {
	if got := count(t); got != (counts{seeded, seeded}) {
		t.Fatalf("the shop starts with %+v", got)
	}
	reply, err := http.PostForm(os.Getenv("API_URL")+"/orders", url.Values{"item": {"tea"}})
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		t.Fatal(reply.Status)
	}
	for count(t) != (counts{seeded + 1, seeded + 1}) { // until go test's time limit
		time.Sleep(20 * time.Millisecond)
	}
}
