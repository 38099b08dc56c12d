//go:build integration && linux

// Package stacks_test runs stacks of several apps, and their suites, through the scratch command.
package stacks_test

import (
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// configure writes scratch.yaml with the given apps, and puts member.test into the checkout.
func configure(t *testing.T, w *world.World, apps string) {
	t.Helper()
	world.Need(t, "curl")
	dir := world.Cached(t, "stacks-member", func(dir string) error {
		source := world.Repo("magefiles/internal/e2e/stacks/testdata/member")
		return world.Host(source, nil, "go", "test", "-c", "-vet=off", "-ldflags=-w", "-o", dir+"/member.test")
	})
	if _, err := os.Stat(w.Path("member.test")); errors.Is(err, os.ErrNotExist) {
		w.Copy(dir+"/member.test", "member.test")
	}
	w.Write("scratch.yaml", "guard: kernel\napps:"+apps)
}

func lastLine(r world.Result) string {
	text := strings.TrimRight(r.Stderr, "\n")
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// dialled reports whether a connection has reached l since the last call.
func dialled(t *testing.T, l net.Listener) bool {
	t.Helper()
	// The dialler has ended, so its connection is in the queue or never will be.
	require.NoError(t, l.(*net.TCPListener).SetDeadline(time.Now().Add(200*time.Millisecond)))
	conn, err := l.Accept()
	if err == nil {
		conn.Close()
	}
	return err == nil
}
