package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/choose"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
)

// finishLevel does what a level below kernel needs once the policy of tests is complete.
func (s *Sandbox) finishLevel() error {
	status := s.Cell.Status
	if status.Can().SeeAllCalls {
		return nil
	}
	if status.Level == guard.Hook && !status.Accepted && len(s.Spec.Allow.Write)+len(s.Spec.Allow.Create) > 0 {
		p := s.Cell.Policy
		p.Wider.Toolchains = nil // their caches are no choice of the user's
		if open := hook.UnprotectedInHome(status, &p); len(open) > 0 {
			return keyerr.At(fmt.Errorf("at guard level hook (%s), these entries would let native code and other "+
				"programs change all of %s, because Landlock can only open whole directories. Move the files "+
				"deeper, or out of the home. %s", status.Why, strings.Join(open, " and "), guard.HowToAccept(guard.Hook)),
				"allow")
		}
	}
	return choose.MarkSandbox(filepath.Join(s.Cell.Dir, RuntimeDir))
}
