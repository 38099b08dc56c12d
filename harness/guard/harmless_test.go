package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
)

func TestOnlyStrictCountsADialToTheSystemLog(t *testing.T) {
	standard := testPolicy()
	standard.Strictness = guard.Standard
	for _, socket := range []string{"/dev/log", "/run/systemd/journal/socket", "/private/var/run/syslog"} {
		dial := guard.NetAccess{Op: guard.Connect, Socket: socket, Holder: guard.Stranger}
		assert.Equal(t, quiet, outcome(standard.Net(dial)), socket)
		assert.Equal(t, quiet, outcome(appPolicy().Net(dial)), socket)
		assert.Equal(t, guard.Unlisted, testPolicy().Net(dial).Class, socket)
	}
}
