// Package shell writes words for a POSIX shell. It imports nothing of this repository.
package shell

import "strings"

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

// Quote quotes one word, if it needs that.
func Quote(word string) string {
	if word != "" && strings.Trim(word, nameCharacters+"./:=@-") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// IsVariableName reports whether a shell can set a variable of that name.
func IsVariableName(name string) bool {
	return name != "" && strings.Trim(name, nameCharacters) == "" && (name[0] < '0' || name[0] > '9')
}
