package choose

import (
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/landlock"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/seccomp"
)

// backends lists the back ends, strongest first.
var backends = []backend.Backend{seccomp.Backend{}, hook.Backend{}, landlock.Backend{}, backend.Env{}}

func underKernelGuard() bool { return backend.Nested() }
