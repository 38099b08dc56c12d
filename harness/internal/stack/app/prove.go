package app

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/stack/apphttp"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/proof"
)

const (
	replyLimit = 10 * time.Second
	// crashLimit is how long to wait, after a failed request, to see whether the app has crashed.
	crashLimit = time.Second
)

// Prove checks that the paths which a ready app reports are inside its roots. A failure is recorded, so that it fails
// the run even if the caller drops it.
func (a *App) Prove(ctx context.Context) error {
	p := a.current()
	switch {
	case !a.Plan.StaysUp(), a.Info().Halted:
		return nil
	case p == nil:
		return a.Err() // a start has failed
	case p.ended():
		return a.recordEnd(p)
	case a.Plan.Paths == "":
		return nil
	}
	var paths []event.StatePath
	err := a.Progress.Step(ctx, "proof", func(s *event.Step) error {
		s.WaitFor("GET " + a.Plan.Paths)
		reply, err := a.fetchPaths(ctx, p)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil && endsSoon(p) {
			return a.recordEnd(p)
		}
		var problems []string
		if paths, problems = a.judgePaths(reply, err); len(problems) > 0 {
			err = &event.IsolationError{App: a.Plan.Name, Problems: problems}
			a.Record(err)
		}
		return err
	})
	if err == nil {
		a.Progress.Emit(event.Event{Kind: event.Proved, Paths: paths})
	}
	return err
}

// endsSoon tells a crash, which is no failure of isolation, from a broken endpoint.
func endsSoon(p *process) bool {
	select {
	case <-p.Done():
		return true
	case <-time.After(crashLimit):
		return false
	}
}

func (a *App) fetchPaths(ctx context.Context, p *process) ([]byte, error) {
	ctx, cancel := event.WithTimeout(ctx, replyLimit, fmt.Errorf("no whole reply in %v", replyLimit))
	defer cancel()
	base := a.Info().BaseURL
	reply, err := apphttp.Get(ctx, base+a.Plan.Paths, nil)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return nil, fmt.Errorf("status %s", apphttp.Status(reply))
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, proof.MaxReply+1))
	if err != nil {
		return nil, err
	}
	return body, p.verify(netip.MustParseAddrPort(strings.TrimPrefix(base, a.Plan.URL(""))))
}

// judgePaths returns the paths of a reply that pass, and a sentence for each problem. err is why there is no reply.
func (a *App) judgePaths(reply []byte, err error) (paths []event.StatePath, problems []string) {
	var entries []proof.Entry
	if err == nil {
		entries, err = proof.Parse(reply)
	}
	if err != nil {
		const advice = "it must answer with a JSON object of the app's state paths"
		return nil, []string{fmt.Sprintf("the paths endpoint %s proves nothing: %v; %s", a.Plan.Paths, err, advice)}
	}
	proven, problems := a.proofRules().Judge(entries)
	for _, p := range proven {
		paths = append(paths, event.StatePath(p))
	}
	return paths, problems
}

// proofRules says where the app may keep its state.
func (a *App) proofRules() proof.Rules {
	box := a.Box
	rules := proof.Rules{
		RealHomes: box.Cell.Policy.Homes, Dir: box.Dir, Tilde: box.Vars["HOME"],
		Skip: a.Plan.SkipPaths, Follow: fspath.Follow,
	}
	for _, path := range append([]string{box.Root.Path}, box.Cell.Policy.PeerRoots...) {
		rules.Roots = append(rules.Roots, proof.Root{Path: path, Kind: string(plan.InRoot)})
	}
	for _, h := range a.homes {
		rules.Roots = append(rules.Roots, proof.Root{Path: h.path, Kind: string(h.Kind)})
		rules.Homes = append(rules.Homes, proof.Home{Name: h.Name, Path: h.path, Variable: a.Plan.HomeVariable(h.Name)})
	}
	return rules
}
