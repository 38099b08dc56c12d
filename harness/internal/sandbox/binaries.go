package sandbox

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/binaries"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// KeepBinaries keeps the test binaries that go links, in the cache of that name. It returns nil if they cannot be kept.
// The caller must Close the Store before the sandbox.
func (s *Sandbox) KeepBinaries(ctx context.Context, name string) *binaries.Store {
	cache, err := s.OpenCache(ctx, root.Toolchains, name)
	if err != nil {
		return nil // go links as usual
	}
	return binaries.Start(ctx, cache, s.toolexecDir())
}

func (s *Sandbox) toolexecDir() string { return filepath.Join(s.Root.Path, "toolexec") }

// keepBinariesOfJob keeps the test binaries of every go that a job's command starts.
//
// Here go links under the guard, so the job may add a binary, as it may add an entry to go's own cache. It cannot
// change or remove one. Jobs have a cache to themselves, so a binary that one of them added never runs under the policy
// strict. That policy would also need rules for the programs that keep the binaries, and so would a learning run.
func (s *Sandbox) keepBinariesOfJob(ctx context.Context, cmd *command.Cmd) (stop func()) {
	hasGo := s.Vars["GOCACHE"] != ""
	if !hasGo || s.Spec.Strictness != guard.Standard || s.Spec.Learn || s.Spec.Account != nil {
		return func() {}
	}
	store := s.KeepBinaries(ctx, binaries.OfJobs)
	if store == nil {
		return func() {}
	}
	vars := environ.Parse(cmd.Env)
	vars["GOFLAGS"] = strings.TrimSpace(store.Flag(vars) + " " + vars["GOFLAGS"]) // a later -toolexec still wins
	cmd.Env = vars.List()
	cmd.Policy.Grant.Write = append(cmd.Policy.Grant.Write, store.Drafts(), s.toolexecDir())
	return store.Close
}
