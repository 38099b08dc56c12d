// Package fuzzed imports little, because go test -fuzz compiles every import again.
package fuzzed

import (
	"bytes"
	"testing"

	"example.com/ordinary"
)

func FuzzReverse(f *testing.F) {
	f.Add([]byte("abc"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !bytes.Equal(ordinary.Reverse(ordinary.Reverse(data)), data) {
			t.Error("not its own inverse")
		}
	})
}

// FuzzPalindrome holds for its seed and for little else.
func FuzzPalindrome(f *testing.F) {
	f.Add([]byte("aba"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !bytes.Equal(ordinary.Reverse(data), data) {
			t.Error("no palindrome")
		}
	})
}
