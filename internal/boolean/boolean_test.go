package boolean

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheUsualWordsSayOnOrOff(t *testing.T) {
	for want, texts := range map[[2]bool][]string{
		{true, true}:   {"1", "true", "Yes", "ON"},
		{false, true}:  {"0", "False", "no", "off"},
		{false, false}: {"", "2", "y", "maybe", " 1"},
	} {
		for _, text := range texts {
			on, ok := Parse(text)
			assert.Equal(t, want, [2]bool{on, ok}, text)
		}
	}
}
