package console

// Quiet holds back all progress until it is known that the run fails.
func (r *Run) Quiet() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quiet = true
}

// QuietIfGuarded is [Run.Quiet] for a user who has not asked for it, and so must still be told of a weak guard.
func (r *Run) QuietIfGuarded() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quiet, r.showsWeakGuard = true, true
}

func (r *Run) show(m *message) {
	if r.quiet {
		r.held.WriteString(m.b.String())
	} else if m.b.Len() > 0 {
		m.send()
	}
}

// endQuiet shows what was held back.
func (r *Run) endQuiet() {
	if r.held.Len() > 0 {
		_, _ = r.c.Write([]byte(r.held.String()))
	}
	r.quiet = false
	r.held.Reset()
}

// Warn shows a text at once, even in a quiet run.
func (r *Run) Warn(text string) {
	m := r.c.message()
	m.addLines(yellow, r.Title()+": ", "  ", text)
	m.send()
}
