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
)

const (
	replyLimit = 10 * time.Second
	// deathLimit is how long an app that gives no reply may take to turn out dead.
	deathLimit = time.Second
)

// prove reads the paths endpoint. A failure is recorded, so that it fails the
// run even if the caller drops it.
func (a *instance) prove(ctx context.Context) error {
	p := a.current()
	switch {
	case p == nil:
		return a.err() // a restart has failed
	case gone(p):
		return a.retire(p)
	case a.spec.Paths == "":
		return nil
	}
	var paths []StatePath
	err := a.step(ctx, "proof", func(s *step) error {
		s.waitFor("GET " + a.spec.Paths)
		reply, err := a.fetchPaths(ctx, p)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil && diesSoon(p) {
			return a.retire(p)
		}
		var problems []string
		if paths, problems = a.judge(reply, err); len(problems) > 0 {
			err = &IsolationError{App: a.spec.Name, Problems: problems}
			a.record(err)
		}
		return err
	})
	if err == nil {
		a.emit(Event{Kind: Proved, Paths: paths})
	}
	return err
}

// diesSoon tells a dead app, which has broken no isolation, from a broken endpoint.
func diesSoon(p *process) bool {
	select {
	case <-p.Done():
		return true
	case <-time.After(deathLimit):
		return false
	}
}

func (a *instance) fetchPaths(ctx context.Context, p *process) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, replyLimit, fmt.Errorf("no whole reply in %v", replyLimit))
	defer cancel()
	base := a.app.BaseURL()
	reply, err := apphttp.Get(ctx, base+a.spec.Paths)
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
	return body, p.verify(netip.MustParseAddrPort(strings.TrimPrefix(base, "http://")))
}

func (a *instance) judge(reply []byte, err error) (paths []StatePath, problems []string) {
	var entries []proof.Entry
	if err == nil {
		entries, err = proof.Parse(reply)
	}
	if err != nil {
		return nil, []string{fmt.Sprintf("the paths endpoint %s proves nothing: %v; it must answer with a JSON object of the app's state paths", a.spec.Paths, err)}
	}
	rules := proof.Rules{
		RealHomes: a.guarded.Policy.Homes, Dir: a.guarded.Dir, Tilde: a.vars["HOME"], Skip: a.spec.SkipPaths, Follow: fspath.Follow,
		Roots: []proof.Root{{Path: a.root.Path, Kind: string(inScratch)}},
	}
	for _, need := range a.needs {
		rules.Roots = append(rules.Roots, proof.Root{Path: need.root.Path, Kind: string(inScratch)})
	}
	for _, h := range a.homes {
		rules.Roots = append(rules.Roots, proof.Root{Path: h.path, Kind: string(h.kind)})
		rules.Homes = append(rules.Homes, proof.Home{Name: h.name, Path: h.path, Variable: a.spec.homeVariable(h.name)})
	}
	proven, problems := rules.Judge(entries)
	for _, p := range proven {
		paths = append(paths, StatePath(p))
	}
	return paths, problems
}
