//go:build !linux

package supervisor

// SaveTerminal does nothing here, as no program shares the terminal.
func SaveTerminal() (done func(killed bool)) { return func(bool) {} }
