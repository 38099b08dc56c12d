//go:build linux

package world

import (
	"cmp"
	"os"
)

// LevelVariable runs the tests at another guard level than kernel, with Landlock off. Its one value is hook.
const LevelVariable = "SCRATCHKIT_TEST_LEVEL"

// Level is the guard level that unit tests get in a world, unless a test names another.
var Level = cmp.Or(os.Getenv(LevelVariable), "kernel")
