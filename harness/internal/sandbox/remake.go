package sandbox

import "context"

// RemakeHome makes the scratch home again, with the toolchains' files, in a root that has been emptied.
// The environment and the policy stay as they are, so others may go on reading them.
func (s *Sandbox) RemakeHome(ctx context.Context) error {
	twin := &Sandbox{Spec: s.Spec, Dir: s.Dir, Root: s.Root, Cell: s.Cell}
	err := twin.makeHome(ctx, Additions{})
	for _, cache := range twin.caches {
		cache.Close() // s has it open too
	}
	return err
}
