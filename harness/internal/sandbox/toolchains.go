package sandbox

import (
	"context"
	"maps"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// testsCache names the toolchains' cache that all tests of a repo share. No app can have this name.
const testsCache = "all+tests"

// EnforcesStandard reports whether the sandbox is for tests that run under the policy standard, or that learn.
func (s *Sandbox) EnforcesStandard() bool {
	p := guard.Policy{Test: s.Spec.Test, Strictness: s.Spec.Strictness, Learn: s.Spec.Learn}
	return p.EnforcesStandard()
}

// findToolchains sets kit and otherToolchains.
func (s *Sandbox) findToolchains(ctx context.Context, goInstall *toolchain.GoInstall) (err error) {
	request := toolchain.Request{
		Names: s.Spec.Toolchains, Repo: s.Spec.Repo, Dir: s.Dir, Home: s.Home(), Tmp: s.Tmp(),
		Test: s.Spec.Test, Go: goInstall, Account: s.Spec.Account.user(), Runner: s.Spec.Runner,
	}
	if s.Spec.Test {
		request.GoSettings = environ.GoSettingsForChildren()
	}
	if len(request.Names) > 0 || s.EnforcesStandard() {
		name := s.Spec.Name
		if s.Spec.Test {
			name = testsCache
		}
		cache, err := s.OpenCache(ctx, root.Toolchains, name)
		if err != nil {
			return err
		}
		request.Cache = cache.Path
	}
	if s.kit, err = toolchain.Resolve(ctx, request); err != nil {
		return err
	}
	if s.EnforcesStandard() {
		for _, kit := range toolchain.Others(ctx, request) {
			s.addGrant(kit)
			s.addSettings(kit)
		}
	} else if s.Spec.Test {
		// Strict grants none of these. It needs them to say which violations standard would clear.
		for _, kit := range toolchain.Survey(ctx, request) {
			s.addGrant(kit)
		}
	}
	if request.Cache == "" {
		return nil
	}
	if s.Spec.Test && s.Spec.Strictness == guard.Standard {
		lasting := filepath.Join(request.Cache, "base")
		s.Vars[root.LastingVariable], s.kit.Write = lasting, append(s.kit.Write, lasting)
	}
	return s.Spec.Account.Give(request.Cache)
}

// addGrant keeps the paths of a toolchain that the spec does not name apart from the rest, so that a learning run can
// tell that it was used.
func (s *Sandbox) addGrant(kit toolchain.Kit) {
	grant := guard.ToolchainGrant{
		Name: kit.Name, Read: kit.Read, Write: kit.Write, Hidden: kit.Hidden, Probes: kit.Probes,
	}
	s.otherToolchains = append(s.otherToolchains, grant)
}

// addSettings adds the parts of such a toolchain that grant nothing.
func (s *Sandbox) addSettings(kit toolchain.Kit) {
	maps.Copy(s.kit.Env, kit.Env)
	s.kit.Path = append(s.kit.Path, kit.Path...)
	s.kit.AddOnly = append(s.kit.AddOnly, kit.AddOnly...)
	s.kit.Hidden = append(s.kit.Hidden, kit.Credentials...)
	s.kit.Ignore.Write = append(s.kit.Ignore.Write, kit.Ignore.Write...)
}
