package proof

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func TestJudgeReadsPathsAsWindowsDoes(t *testing.T) {
	noLinks := func(string) (string, error) { return "", fs.ErrInvalid }
	r := Rules{
		Roots: []Root{{`C:\root`, "scratch root"}}, RealHomes: []string{`C:\users\dev`}, Dir: `C:\root`,
		Follow: func(path string) fspath.Route { return fspath.Walk(path, true, noLinks) },
	}
	for path, want := range map[string]bool{
		`x`: true, `\root\x`: true, `\\?\C:\root\x`: true, `file:///c:/ROOT/x`: true,
		`\users\dev\x`: false, `/users/dev/x`: false, `D:x`: false, `sqlite:C:\users\dev\x`: false,
	} {
		_, problems := r.Judge([]Entry{{"key", path}})
		assert.Equal(t, want, len(problems) == 0, "%s: %v", path, problems)
	}
}
