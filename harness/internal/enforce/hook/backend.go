package hook

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/preload"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// The entries of the address that every system has.
const (
	lostName  = "lost"
	trialName = "trial"
)

// AddressIn returns the address of the judge of a cell.
func AddressIn(cell string) string { return filepath.Join(cell, "hook") }

// Address returns the address of the judge that enforces a policy for tests.
func Address(p *decision.Policy) string { return AddressIn(filepath.Dir(p.ScratchHome)) }

// Backend blocks and reports the violations about which a hooked runtime asks.
type Backend struct{}

// Level implements [backend.Backend].
func (Backend) Level() guard.Level { return guard.Hook }

// Probe implements [backend.Backend]. The level needs nothing of the machine, and each tree makes the trial itself.
func (Backend) Probe(status *guard.Status) error {
	status.LandlockABI = backstopABI()
	return nil
}

// Launch implements [backend.Backend].
func (Backend) Launch(c backend.Config, start func() error) (backend.Recorder, error) {
	if !c.Policy.Test || c.Policy.ScratchHome == "" {
		return nil, errors.New("guard level hook is only for the tests that package safetest runs")
	}
	s, err := serve(c)
	if err != nil {
		return nil, fmt.Errorf("start the judge of guard level hook: %w", err)
	}
	if err = backstop(c, s.address); err == nil {
		err = start()
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// A server answers the askers of one tree.
type server struct {
	policy  *decision.Policy
	tree    *judge.Tree
	address string
	stop    func()
	// accepted is set if the user accepts that tests start programs which have no asker.
	accepted bool
	// passedTrial is set once a process has shown that it is hooked.
	passedTrial atomic.Bool
	// misunderstood holds the error for the first malformed question.
	misunderstood atomic.Pointer[error]

	// These fields are guarded by the tree's lock.
	family  family
	goTests *blame.GoTests
}

func serve(c backend.Config) (_ *server, err error) {
	s := &server{
		policy: c.Policy, tree: judge.NewTree(c), address: Address(c.Policy), accepted: c.Status.Accepted,
		family: newFamily(), goTests: blame.NewGoTests(c.Policy),
	}
	expectUnseenSockets(s.tree)
	if err := os.Mkdir(s.address, 0o700); err != nil {
		return nil, err
	}
	if s.stop, err = listen(s.address, s.converse); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.address))
	}
	return s, nil
}

func (s *server) close() error {
	s.stop()
	return tree.Remove(s.address)
}

// Findings implements [backend.Recorder].
func (s *server) Findings() backend.Findings { return s.tree.Findings() }

// End implements [backend.Recorder].
func (s *server) End() (err error) {
	s.tree.End()
	switch err = s.unhooked(); {
	case err != nil:
	case fspath.Exists(filepath.Join(s.address, lostName)):
		err = errors.New("a process could not reach the judge of guard level hook, so its calls were refused; " +
			"it may have closed descriptors that it did not open, or run out of them")
	case s.misunderstood.Load() != nil:
		err = *s.misunderstood.Load()
	case !s.passedTrial.Load():
		err = errors.New("the tests never asked the judge of guard level hook, so nothing was guarded")
	}
	return errors.Join(err, s.close())
}

// permits lists the directories in which the policy permits every use of a file, and the judge records nothing.
func (s *server) permits() []string {
	return slices.DeleteFunc(slices.Clone(s.policy.Own), func(dir string) bool {
		return fspath.AboveAny(dir, s.policy.Homes) || fspath.Within(s.policy.ScratchHome, dir) ||
			fspath.WithinAny(dir, s.policy.PeerRoots)
	})
}

// The rest of this file serves only the askers for Python and Node.

// unhookedName is a file in the address. A process that cannot be hooked gives the reason there, and exits.
const unhookedName = "unhooked"

// unhooked returns the reason why a process could not be hooked, or nil.
func (s *server) unhooked() error {
	reason, err := os.ReadFile(filepath.Join(s.address, unhookedName))
	if err != nil {
		return nil
	}
	return errors.New(string(reason) + "; name a lower guard level to run with less")
}

// greet adds to the answer to hello what an asker needs to name tests and lines.
func (c *call) greet(answer url.Values) url.Values {
	if !c.question.isSet("preloaded") {
		return answer
	}
	answer["suite"], answer["source"] = []string{c.policy.Suite}, c.policy.Sources
	if test := c.launch().origin.Test; test != "" {
		answer.Set("origin", test)
	}
	return answer
}

// hookChild returns the arguments of a permitted program. If the arguments or the environment must change so that the
// program loads an asker, the answer holds the new values.
func (c *call) hookChild(path string) (args []string) {
	givenArgs, givenEnv := c.question.Values["arg"], c.question.Values["env"]
	if c.policy.Suite == "" || filepath.Dir(path) == c.policy.Shims { // a shim does this itself
		return givenArgs
	}
	args, env := preload.Command(filepath.Dir(c.address), path, givenArgs, givenEnv)
	c.changes = url.Values{}
	if !slices.Equal(args, givenArgs) {
		c.changes["arg"] = args
	}
	if !slices.Equal(env, givenEnv) {
		c.changes["env"] = env
	}
	return args
}
