package choose

import (
	"github.com/scratchkit/scratchkit/harness/internal/backend"
	"github.com/scratchkit/scratchkit/harness/internal/backend/hook"
	"github.com/scratchkit/scratchkit/harness/internal/backend/landlock"
	"github.com/scratchkit/scratchkit/harness/internal/backend/seccomp"
)

// backends lists the strongest first.
var backends = []backend.Backend{seccomp.Backend{}, hook.Backend{}, landlock.Backend{}, backend.Env{}}

func underKernelGuard() bool { return backend.Nested() }
