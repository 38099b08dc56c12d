package expand

import "slices"

// Command expands the words of a command.
func Command(words []string, lookup Lookup) ([]string, error) { return Words(words, lookup) }

// AppendArgs gives an expanded command the words that the user has put after --.
func AppendArgs(command, args []string) ([]string, error) { return slices.Concat(command, args), nil }
