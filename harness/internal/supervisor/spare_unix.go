//go:build unix

package supervisor

import "sync"

// A Spare is a supervisor that starts up before its command is known, so that the command need not wait for it.
type Spare struct {
	mu     sync.Mutex
	client *client
}

// NewSpare starts a supervisor in the background. terminal is the Terminal of the command that it is for.
func NewSpare(terminal bool) *Spare {
	s := new(Spare)
	s.mu.Lock()
	go func() {
		defer s.mu.Unlock()
		// After a failure, Start tries again and reports the error.
		s.client, _ = startSupervisor(terminal && HasTerminal())
	}()
	return s
}

// Dismiss ends the supervisor if no command has used it.
func (s *Spare) Dismiss() {
	if c := s.take(); c != nil {
		c.dismiss()
	}
}

func (s *Spare) take() *client {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.client
	s.client = nil
	return c
}
