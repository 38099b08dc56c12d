package overlay

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPatternsThatMatchAHookedPackageAreKnown(t *testing.T) {
	for pattern, want := range map[string]bool{
		"all": true, "std": true, "...": true, "net": true, "net/...": true, "internal/...": true, "sys...": true,
		"": false, ".": false, "./...": false, "./internal/...": false, "net/http": false, "example.com/os/...": false,
	} {
		assert.Equal(t, want, Changes("linux", pattern), pattern)
	}
}
