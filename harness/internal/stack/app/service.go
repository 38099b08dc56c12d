package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/stack/installed"
	"github.com/scratchkit/scratchkit/harness/internal/stack/mongo"
	"github.com/scratchkit/scratchkit/harness/internal/stack/password"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// FindSoftware returns the install of an app's software.
func FindSoftware(s plan.Software) (installed.Install, error) {
	if len(s.Programs) == 0 {
		return installed.Install{}, errors.New("the software names no program")
	}
	install, err := s.Find(s.Version)
	switch download := s.DownloadCommand(s.Version); {
	case err == nil:
	case s.Version != "" && download != nil:
		err = fmt.Errorf("%w; run scratch install, or install it with: %s", err, expand.Show(download))
	case s.Version != "":
		err = fmt.Errorf("%w; conda-forge does not have it, so install that version and put it on PATH", err)
	case s.Install != "":
		err = fmt.Errorf("%w; install it with: %s", err, s.Install)
	}
	return install, err
}

// withSoftware returns the plan as it runs on this machine, with the paths of its software in its commands.
func withSoftware(p *plan.App, repo string) (*plan.App, error) {
	if len(p.Software.Programs) == 0 {
		return p, nil
	}
	software := p.Software
	if p.Provision.Client != "" && len(p.Seed)+len(provisionSteps(p)) > 0 {
		software.Programs = append(slices.Clone(software.Programs), p.Provision.Client)
	}
	indexOf := func(c plan.Command) int {
		return slices.IndexFunc(software.Programs, func(program string) bool {
			return c.IsSet() && slices.Contains(installed.Names(program), c.Words[0])
		})
	}
	install, err := FindSoftware(software)
	switch {
	case err == nil:
	case software.Version != "":
		return p, keyerr.At(err, "version")
	case slices.ContainsFunc(p.Setup(), func(c plan.Command) bool { return indexOf(c) >= 0 }):
		return p, keyerr.At(err, "use")
	default:
		return p, nil // the app's own commands may start a copy that lies elsewhere
	}
	withPath := func(c plan.Command) []string {
		if i := indexOf(c); i >= 0 {
			return slices.Concat([]string{expand.Quote(install.Programs[i])}, c.Words[1:])
		}
		return c.Words
	}
	found := p.WithSetup(withPath)
	found.Provision.Steps = slices.Clone(p.Provision.Steps)
	for i, step := range p.Provision.Steps {
		found.Provision.Steps[i].Run = withPath(plan.Command{Words: step.Run})
	}
	found.Provision.Seed = withPath(plan.Command{Words: p.Provision.Seed})
	path, callersPath := "$PATH", filepath.SplitList(os.Getenv("PATH"))
	found.Allow.Read = slices.Clone(p.Allow.Read)
	for _, dir := range slices.Compact([]string{install.Dir, filepath.Dir(install.Programs[0])}) {
		if software.Version != "" || !slices.Contains(callersPath, dir) {
			path = expand.Quote(dir) + string(filepath.ListSeparator) + path
		}
		for _, part := range toolchain.InstallInHome(dir, repo) {
			found.Allow.Read = append(found.Allow.Read, expand.Quote(part))
			found.Software.InHome = append(found.Software.InHome, part)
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

// advise adds the software's advice to the error of an init or a boot that left some lines in the log.
func (a *App) advise(err error, logTail string) error {
	for _, text := range slices.Sorted(maps.Keys(a.Plan.Software.Advice)) {
		if strings.Contains(logTail, text) {
			err = fmt.Errorf("%w\n%s", err, a.Plan.Software.Advice[text])
		}
	}
	return err
}

// SeedFiles returns the files of an app's seed, in the order in which they are loaded.
func SeedFiles(p *plan.App, repo string) (paths []string, _ error) {
	var errs keyerr.List
	for i, pattern := range p.Seed {
		files := slices.DeleteFunc(fspath.ExpandDeep(InputPattern(repo, pattern)), fspath.IsDir)
		if len(files) == 0 {
			const format = "%s matches no file in %s; give a file, or a pattern such as db/*.sql"
			errs.Add(fmt.Errorf(format, pattern, repo), "seed", strconv.Itoa(i))
		}
		slices.Sort(files)
		paths = append(paths, slices.DeleteFunc(files, func(f string) bool { return slices.Contains(paths, f) })...)
	}
	return paths, errs.Err()
}

// provisionSteps returns the positions of the steps that an app's settings call for.
func provisionSteps(p *plan.App) (steps []int) {
	applies := map[string]bool{
		"":         true,
		"database": p.Database != "" && p.Database != p.Provision.Database,
		"username": p.HasOwnAccount(),
	}
	for i, step := range p.Provision.Steps {
		if applies[step.With] {
			steps = append(steps, i)
		}
	}
	return steps
}

// makePrimary runs at every boot, because a replica set's configuration holds the port.
func (a *App) makePrimary(ctx context.Context, address netip.AddrPort, s *event.Step) error {
	return a.setUpMongo(ctx, s, "replica set", func(ctx context.Context) error {
		return mongo.MakePrimary(ctx, a.Plan.Provision.ReplicaSet, address.String(), a.Info().Password)
	})
}

func (a *App) setUpMongo(outer context.Context, s *event.Step, what string, work func(context.Context) error) error {
	s.WaitFor("the set-up of its " + what)
	limit := a.Plan.ReadyTimeout
	ctx, cancel := event.WithTimeout(outer, limit, fmt.Errorf("not done after %v; raise ready.timeout", limit))
	defer cancel()
	if err := work(ctx); err != nil {
		return fmt.Errorf("the set-up of its %s failed: %w", what, cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

// provision gives a server that is ready on new data its account and its database, and loads its seed.
func (a *App) provision(ctx context.Context, address netip.AddrPort, s *event.Step) error {
	if !a.hasNewData {
		return nil
	}
	if p := a.Plan; p.Provision.ReplicaSet != "" && p.HasOwnAccount() && p.HasPassword() {
		err := a.setUpMongo(ctx, s, "username", func(ctx context.Context) error {
			return mongo.AddRootUser(ctx, address.String(), p.Username, a.Info().Password)
		})
		if err != nil {
			return err
		}
	}
	for _, i := range provisionSteps(a.Plan) {
		step := a.Plan.Provision.Steps[i]
		if err := a.runStep(ctx, step.Run, step.Input); err != nil {
			return fmt.Errorf("the set-up of its %s failed: %w", cmp.Or(step.With, "data"), err)
		}
	}
	files, err := SeedFiles(a.Plan, a.Box.Spec.Repo)
	if err != nil {
		return event.ConfigErrors(a.Plan.Name, err)
	}
	for _, path := range files {
		name := strings.TrimPrefix(path, a.Box.Spec.Repo+string(filepath.Separator))
		s.WaitFor("the seed " + name)
		if err := a.loadSeed(ctx, path); err != nil {
			return fmt.Errorf("the seed %s failed: %w", name, err)
		}
	}
	a.hasNewData = false
	return nil
}

// runStep passes the input through a pipe, because it may hold the password.
func (a *App) runStep(ctx context.Context, words []string, input string) error {
	input, err := expand.Word(input, a.Plan.EarlyLookup(a.Info()))
	if err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	go func() {
		defer w.Close()
		_, _ = w.WriteString(input) // a client that stops reading fails by itself
	}()
	return a.runClient(ctx, words, r)
}

func (a *App) loadSeed(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return a.runClient(ctx, a.Plan.Provision.Seed, file)
}

// runClient runs a service's client under the app's guard. An error ends with what the client wrote to stderr.
//
// The client keeps the caller's account: nobody may be unable to read the checkout, and must not get the password.
func (a *App) runClient(outer context.Context, words []string, stdin *os.File) error {
	early := a.Plan.EarlyLookup(a.Info())
	args, err := expand.Words(words, func(name string) (string, bool) {
		if name == "SEED" {
			return stdin.Name(), true
		}
		return early(name)
	})
	if err != nil {
		return err
	}
	path := a.Box.Private("client.log")
	_ = os.Remove(path) // only an earlier client leaves one
	stderr, err := logfile.Create(path)
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()
	cmd := a.Box.Command(args)
	vars := environ.Parse(cmd.Env)
	for name, value := range a.Info().Clients {
		if vars[name] = value; value == "" {
			delete(vars, name)
		}
	}
	cmd.Env, cmd.User, cmd.Stdin, cmd.Stderr = vars.List(), nil, stdin, stderr.File
	if a.recorder != nil {
		watch(&cmd, everywhere)
	}
	limit := a.Plan.ReadyTimeout
	ctx, cancel := event.WithTimeout(outer, limit, fmt.Errorf("still running after %v; raise ready.timeout", limit))
	defer cancel()
	result, err := a.runCommand(ctx, cmd)
	if err == nil && result.Err() != nil {
		return fmt.Errorf("%w\n%s", result.Err(), stderr.Tail(0))
	}
	return err
}
