//go:build !linux

package supervisor

// SaveTerminal does nothing on this system, because no program shares the terminal.
func SaveTerminal() (done func(killed bool)) { return func(bool) {} }
