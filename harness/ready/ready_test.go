package ready

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serve(t *testing.T, handler http.HandlerFunc) Target {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Target{Port: server.Listener.Addr().(*net.TCPAddr).Port}
}

// once gives up after the first failed attempt.
func once(t *testing.T, p Probe, target Target) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	target.Failed = func(error) { cancel() }
	_, err := p.Wait(ctx, target)
	return err
}

func TestHTTPWantsAStatusFrom200To399AndFollowsNoRedirect(t *testing.T) {
	for status, says := range map[int]string{
		200: "", 204: "", 302: "", 399: "", 404: "http /up: status 404 Not Found", 503: "status 503",
	} {
		target := serve(t, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/up", r.URL.Path)
			w.Header().Set("Location", "/login")
			w.WriteHeader(status)
		})
		if err := once(t, HTTP("/up"), target); says == "" {
			assert.NoError(t, err, status)
		} else {
			assert.ErrorContains(t, err, says)
		}
	}
}

func TestAHungAttemptDoesNotUseUpTheWait(t *testing.T) {
	var requests atomic.Int32
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			<-r.Context().Done()
		}
	})
	address, err := HTTP("/").Wait(t.Context(), target)
	require.NoError(t, err)
	assert.EqualValues(t, target.Port, address.Port())
}

func TestTheLastResultSurvivesAnAttemptThatWasCutShort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	_, err := Command("check").Wait(ctx, Target{Run: func(ctx context.Context, _ []string) error {
		if calls++; calls == 1 {
			return errors.New("still loading")
		}
		cancel()
		return ctx.Err()
	}})
	assert.EqualError(t, err, "command check: still loading")
}

func TestNoProbeHoldsWhileAStrangerHasThePort(t *testing.T) {
	target := serve(t, func(http.ResponseWriter, *http.Request) {})
	target.Run = func(context.Context, []string) error { return nil }
	for _, p := range []Probe{Log("up"), Command("check")} {
		target.Log, target.Verify = strings.NewReader("up"), nil
		require.NoError(t, once(t, p, target))
		target.Log = strings.NewReader("up")
		target.Verify = func(netip.AddrPort) error { return errors.New("a stranger") }
		assert.ErrorContains(t, once(t, p, target), "a stranger")
	}
}

func TestLogMatchesHoweverTheOutputArrives(t *testing.T) {
	for name, log := range map[string]io.Reader{
		"a byte at a time":  iotest.OneByteReader(strings.NewReader("first\nready in 5 ms\n")),
		"with no newline":   strings.NewReader("ready in 5 ms"),
		"in colour":         strings.NewReader("\x1b[32mready\x1b[0m in \x1b[1m5\x1b[22m ms\r\n"),
		"across two reads":  strings.NewReader(strings.Repeat("\n", logBufferSize-4) + "ready in 5 ms\n"),
		"after a huge line": strings.NewReader(strings.Repeat("x", 5*logBufferSize) + "\nready in 5 ms\n"),
	} {
		assert.NoError(t, once(t, Log(`^ready in \d+ ms$`), Target{Log: log}), name)
	}
	assert.EqualError(t, once(t, Log("^ready"), Target{Log: strings.NewReader("not ready\n")}),
		"log ^ready: no line matches")
}

func TestAllWantsEveryProbeAndRemembersALogLine(t *testing.T) {
	calls := 0
	target := Target{Log: bytes.NewBufferString("up\n"), Run: func(context.Context, []string) error {
		if calls++; calls < 3 {
			return errors.New("not yet")
		}
		return nil
	}}
	_, err := All(Log("up"), Command("check")).Wait(t.Context(), target)
	require.NoError(t, err)
	assert.Equal(t, 3, calls)
}

func TestAProbeThatCanNeverHoldIsRefused(t *testing.T) {
	for _, p := range []Probe{
		HTTP("healthz"), HTTP("http://localhost/"), HTTP("/%zz"), Log("("), Log(""), Command(), All(TCP(), Command("")),
	} {
		assert.Error(t, p.Check(), p)
	}
	assert.NoError(t, All(Probe{}, HTTP("/up?full=1")).Check())
}

func TestPausesGrowWithTheWaitWithinBounds(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{0: 1, 200: 4, 5000: 16} {
		assert.Equal(t, want*time.Millisecond, pollFast.pause(waited*time.Millisecond))
	}
}

func TestWakeCutsAPauseShort(t *testing.T) {
	defer func(usual pollRate) { pollMedium = usual }(pollMedium)
	pollMedium = pollRate{1, time.Hour, time.Hour}
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	wake := make(chan struct{}, 1)
	_, err := HTTP("/").Wait(ctx, Target{
		Port: server.Listener.Addr().(*net.TCPAddr).Port, Wake: wake, Failed: func(error) { wake <- struct{}{} },
	})
	assert.NoError(t, err)
	assert.EqualValues(t, 2, asked.Load())
}
