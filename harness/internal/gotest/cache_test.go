package gotest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

func TestTheCacheKeyCoversThePolicyButNotTheRoot(t *testing.T) {
	key := func(rootPath string, change func(*plan)) string {
		p := plan{Cell: sandbox.Cell{Root: rootPath, Dir: rootPath + "/model"}}
		p.Cell.Policy.Env = []string{"HOME=" + rootPath + "/model/home", "X=\xfe"}
		change(&p)
		key, err := p.cacheKey()
		require.NoError(t, err)
		return key
	}
	plain := key("/base/one", func(*plan) {})
	assert.Equal(t, plain, key(`/base/"two" <&>`, func(p *plan) { p.Keep, p.Cell.Status.Why = root.KeepAlways, "why" }))
	for name, change := range map[string]func(*plan){
		"level":     func(p *plan) { p.Cell.Status.Level = guard.Env },
		"lease":     func(p *plan) { p.Leases = []string{"./..."} },
		"grant":     func(p *plan) { p.Cell.Policy.Grant.Signal = []string{"x"} },
		"program":   func(p *plan) { p.Cell.Policy.Programs = []decision.Rule{{Path: "/bin/x"}} },
		"not UTF-8": func(p *plan) { p.Cell.Policy.Env[1] = "X=\xff" },
	} {
		assert.NotEqual(t, plain, key("/base/one", change), name)
	}
}
