package hook

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/preload"
)

// This file holds what the judge does only for askers in Python and Node.

// unhookedName is a file in the address. A process that cannot be hooked gives the reason there, and exits.
const unhookedName = "unhooked"

// unhooked returns that reason, or nil.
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

// hookChild returns the arguments of a permitted program. If those or its variables must change so that it loads an
// asker, the answer gets the new ones.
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
