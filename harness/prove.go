package harness

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/apphttp"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/proof"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

const (
	replyLimit = 10 * time.Second
	// crashLimit is how long to wait, after a failed request, to see whether the app has crashed.
	crashLimit = time.Second
)

// A prover checks that the paths which an app reports are inside its roots.
type prover struct {
	spec     Spec
	app      *App
	health   *health
	progress *reporter
	rules    proof.Rules
}

// proofRules says where an app may keep its state. The sandbox's policy must be complete.
func proofRules(spec Spec, box *sandbox.Sandbox, homes homeList) proof.Rules {
	rules := proof.Rules{
		RealHomes: box.Cell.Policy.Homes, Dir: box.Dir, Tilde: box.Vars["HOME"],
		Skip: spec.SkipPaths, Follow: fspath.Follow,
	}
	for _, path := range append([]string{box.Root.Path}, box.Cell.Policy.PeerRoots...) {
		rules.Roots = append(rules.Roots, proof.Root{Path: path, Kind: string(inScratch)})
	}
	for _, h := range homes {
		rules.Roots = append(rules.Roots, proof.Root{Path: h.path, Kind: string(h.kind)})
		rules.Homes = append(rules.Homes, proof.Home{Name: h.name, Path: h.path, Variable: spec.homeVariable(h.name)})
	}
	return rules
}

// prove reads the paths endpoint. A failure is recorded, so that it fails the
// run even if the caller drops it.
func (pr *prover) prove(ctx context.Context) error {
	p := pr.health.current()
	switch {
	case !pr.spec.staysUp():
		return nil
	case p == nil:
		return pr.health.err() // a restart has failed
	case p.ended():
		return pr.health.recordEnd(p)
	case pr.spec.Paths == "":
		return nil
	}
	var paths []StatePath
	err := pr.progress.step(ctx, "proof", func(s *step) error {
		s.waitFor("GET " + pr.spec.Paths)
		reply, err := pr.fetchPaths(ctx, p)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil && endsSoon(p) {
			return pr.health.recordEnd(p)
		}
		var problems []string
		if paths, problems = pr.judge(reply, err); len(problems) > 0 {
			err = &IsolationError{App: pr.spec.Name, Problems: problems}
			pr.health.record(err)
		}
		return err
	})
	if err == nil {
		pr.progress.emit(Event{Kind: Proved, Paths: paths})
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

func (pr *prover) fetchPaths(ctx context.Context, p *process) ([]byte, error) {
	ctx, cancel := withRunningTimeout(ctx, replyLimit, fmt.Errorf("no whole reply in %v", replyLimit))
	defer cancel()
	base := pr.app.BaseURL()
	reply, err := apphttp.Get(ctx, base+pr.spec.Paths, nil)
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
	return body, p.verify(netip.MustParseAddrPort(strings.TrimPrefix(base, pr.spec.urlAt(""))))
}

// judge returns the paths of a reply that pass, and a sentence for each problem. err is why there is no reply.
func (pr *prover) judge(reply []byte, err error) (paths []StatePath, problems []string) {
	var entries []proof.Entry
	if err == nil {
		entries, err = proof.Parse(reply)
	}
	if err != nil {
		const advice = "it must answer with a JSON object of the app's state paths"
		return nil, []string{fmt.Sprintf("the paths endpoint %s proves nothing: %v; %s", pr.spec.Paths, err, advice)}
	}
	proven, problems := pr.rules.Judge(entries)
	for _, p := range proven {
		paths = append(paths, StatePath(p))
	}
	return paths, problems
}
