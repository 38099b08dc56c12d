//go:build !linux

package choose

import (
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
)

// backends lists the back ends, strongest first.
var backends = []backend.Backend{linuxOnly(guard.Kernel), hook.Backend{}, linuxOnly(guard.Landlock), backend.Env{}}

func underKernelGuard() bool { return false }

// linuxOnly explains a level that this system cannot have.
type linuxOnly guard.Level

func (l linuxOnly) Level() guard.Level { return guard.Level(l) }

func (linuxOnly) Probe(*guard.Status) error {
	return &backend.Unavailable{Reason: "the kernel guard needs Linux"}
}

func (l linuxOnly) Launch(backend.Config, func() error) (backend.Recorder, error) {
	return nil, l.Probe(nil)
}
