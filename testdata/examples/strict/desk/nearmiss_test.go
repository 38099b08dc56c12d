//go:build nearmiss

package desk

import (
	"net"
	"testing"
)

func listen(t *testing.T) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
}

func TestMissParallelNeighbourListens(t *testing.T) {
	t.Parallel()
	listen(t)
}

func TestApproveFlowHasALongerName(t *testing.T) { listen(t) }
