package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/stack/installed"
	"github.com/scratchkit/scratchkit/harness/internal/stack/password"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// FindSoftware returns the install of an app's software.
func FindSoftware(s plan.Software) (installed.Install, error) {
	if len(s.Programs) == 0 {
		return installed.Install{}, errors.New("the software names no program")
	}
	install, err := installed.Find(s.Programs, s.Dirs)
	if err != nil && s.Install != "" {
		err = fmt.Errorf("%w; install it with: %s", err, s.Install)
	}
	return install, err
}

// withSoftware returns the plan as it runs on this machine, with the paths of its software in its commands.
func withSoftware(p *plan.App, repo string) (*plan.App, error) {
	if len(p.Software.Programs) == 0 {
		return p, nil
	}
	indexOf := func(c plan.Command) int {
		return slices.IndexFunc(p.Software.Programs, func(program string) bool {
			return c.IsSet() && slices.Contains(installed.Names(program), c.Words[0])
		})
	}
	install, err := FindSoftware(p.Software)
	if err != nil && slices.ContainsFunc(p.Setup(), func(c plan.Command) bool { return indexOf(c) >= 0 }) {
		return p, keyerr.At(err, "use")
	} else if err != nil {
		return p, nil // the app's own commands may start a copy that lies elsewhere
	}
	found := p.WithSetup(func(c plan.Command) []string {
		if i := indexOf(c); i >= 0 {
			return slices.Concat([]string{expand.Quote(install.Programs[i])}, c.Words[1:])
		}
		return c.Words
	})
	path, callersPath := "$PATH", filepath.SplitList(os.Getenv("PATH"))
	found.Allow.Read = slices.Clone(p.Allow.Read)
	for _, dir := range slices.Compact([]string{install.Dir, filepath.Dir(install.Programs[0])}) {
		if !slices.Contains(callersPath, dir) {
			path = expand.Quote(dir) + string(filepath.ListSeparator) + path
		}
		for _, part := range toolchain.InstallInHome(dir, repo) {
			found.Allow.Read = append(found.Allow.Read, expand.Quote(part))
		}
	}
	found.Env = map[string]string{"PATH": path}
	maps.Copy(found.Env, p.Env)
	return found, nil
}

// WithPassword returns the settings with a service's password chosen, and with the arguments and variables that give
// it to the server. Unlike the preflight it may store something: the random password of this checkout.
func (s Settings) WithPassword(ctx context.Context) (Settings, error) {
	p := s.Plan
	if p.Login == nil {
		return s, nil
	}
	s.Plan = p.WithSetup(func(c plan.Command) []string {
		words := slices.Clone(c.Words)
		if p.HasPassword() && p.Login.Starts(c) {
			for _, arg := range p.Login.Args {
				words = append(words, strings.ReplaceAll(arg, "$LOGIN", "$SCRATCH_ROOT/"+root.Private+"/"+loginDir))
			}
		}
		return words
	})
	if p.Password == nil {
		random, err := password.Load(ctx, p.Base, s.Repo, p.Name)
		if err != nil {
			return s, &event.AppError{App: p.Name, Step: "password", Err: err}
		}
		s.Plan.Password = &random
	}
	password.Hide(p.Name, *s.Plan.Password)
	s.Plan.Env = map[string]string{}
	lookup := p.EarlyLookup(plan.Info{Password: *s.Plan.Password})
	for name, text := range p.Login.Env {
		value, err := expand.Word(text, lookup)
		if err != nil {
			return s, event.ConfigErrors(p.Name, err)
		}
		s.Plan.Env[name] = expand.Quote(value)
	}
	maps.Copy(s.Plan.Env, p.Env)
	return s, nil
}
