//go:build unix

package hook

import (
	"bufio"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func TestAHardLinkToASymbolicLinkReachesItsTargetOnlyOnMacOS(t *testing.T) {
	home, own := fspath.Resolve(t.TempDir()), fspath.Resolve(t.TempDir())
	require.NoError(t, errors.Join(os.WriteFile(home+"/data", nil, 0o600), os.Symlink(home+"/data", own+"/soft")))
	question := url.Values{"op": {"file"}, "use": {"share", "create"}, "path": {own + "/soft", own + "/hard"}}

	defer func(system string) { fspath.System = system }(fspath.System)
	for system, refused := range map[string]bool{"linux": false, "darwin": true} {
		fspath.System = system
		p := &decision.Policy{Test: true, Homes: []string{home}, Own: []string{own}}
		s := &server{policy: p, tree: judge.NewTree(backend.Config{Policy: p, OnViolation: func(guard.Violation) {}})}
		conn := &connection{server: s, in: bufio.NewReader(strings.NewReader("")), out: io.Discard}
		answer, err := conn.answer(question.Encode())
		require.NoError(t, err)
		assert.Equal(t, refused, answer != "", system)
		assert.Equal(t, refused, len(s.Findings().Violations) == 1, system)
	}
}
