package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

func TestClosedSocketsAreForgottenWhenThereAreTooMany(t *testing.T) {
	var s Sockets
	for inode := range uint64(maxSockets + 1) {
		s.Note(1<<40+inode, decision.NetAccess{Op: guard.Connect, Datagram: true})
	}
	assert.Len(t, s.own, 1)
}
