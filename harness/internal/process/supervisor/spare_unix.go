//go:build unix

package supervisor

import (
	"sync"
	"time"
)

// A Spare is a supervisor that starts up before its command is known, so that the command need not wait for it.
type Spare struct {
	mu     sync.Mutex
	client *client
	timer  *time.Timer
	taken  bool
}

// NewSpare starts a supervisor, at once or after a delay. terminal is the Terminal of the command that it is for.
func NewSpare(terminal bool, delay time.Duration) *Spare {
	s := new(Spare)
	start := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.taken {
			// After a failure, Start tries again and reports the error.
			s.client, _ = startSupervisor(terminal && HasTerminal())
		}
	}
	if delay == 0 {
		start()
	} else {
		s.timer = time.AfterFunc(delay, start)
	}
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
	if s.timer != nil {
		s.timer.Stop()
	}
	c := s.client
	s.client, s.taken = nil, true
	return c
}
