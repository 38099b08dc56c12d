//go:build unix

package command

import "sync"

// A spare is a supervisor that was started ahead of its command.
type spare struct {
	mu   sync.Mutex
	tree *tree
}

// Standby starts a supervisor now, so that its start-up is over when a command
// with this folder and these files goes to the returned Runner. Dismiss ends it if none did.
func (s supervised) Standby(like Cmd) (_ Runner, dismiss func()) {
	s.spare = new(spare)
	s.spare.mu.Lock()
	go func() {
		defer s.spare.mu.Unlock()
		s.spare.tree, _ = hire(like) // without one, the command hires its own and reports why not
	}()
	return s, func() {
		if t := s.spare.take(like); t != nil {
			t.line.Close()
			_, _ = t.supervisor.Process.Kill(), t.supervisor.Wait()
		}
	}
}

func (s *spare) take(cmd Cmd) *tree {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tree
	if t == nil || t.cmd.Dir != cmd.Dir || t.cmd.Hold != cmd.Hold ||
		t.cmd.Stdin != cmd.Stdin || t.cmd.Stdout != cmd.Stdout || t.cmd.Stderr != cmd.Stderr {
		return nil
	}
	s.tree = nil
	return t
}
