package verbs

import (
	"os"
	"slices"
	"strings"
)

// A Flag is an option of a verb. Each is declared in the file of the verb that reads it.
type Flag struct {
	// Name includes the two dashes, and Short, if the flag has one, its dash.
	Name, Short string
	// Value is how help shows the flag's value, such as "P". It is empty for a flag that takes none.
	Value string
	// Variable, if set, gives the value when the flag is absent. It is how mage and Task users set the flag.
	Variable string
	Help     string
	// Repeats is set if the flag may be given several times. Its values are then joined as in PATH.
	Repeats bool
}

// Value returns a flag's value from the command line, else from its variable.
// A flag that takes no value gives "1" when it is present.
func (c Caller) Value(f Flag) string {
	if value, given := c.Flags[f.Name]; given || f.Variable == "" {
		return value
	}
	return os.Getenv(f.Variable)
}

// On reports whether a flag that takes no value is switched on.
func (c Caller) On(f Flag) bool {
	on, _ := parseSwitch(c.Value(f))
	return on
}

// Switch is [Caller.On] with an error for a variable that says neither on nor off.
func (c Caller) Switch(f Flag) (bool, error) {
	on, known := parseSwitch(c.Value(f))
	if !known {
		return false, Usage("%s is %q; use 1 or 0", f.Variable, c.Value(f))
	}
	return on, nil
}

func parseSwitch(value string) (on, known bool) {
	value = strings.ToLower(value)
	on = slices.Contains([]string{"1", "true", "yes", "on"}, value)
	return on, on || slices.Contains([]string{"", "0", "false", "no", "off"}, value)
}
