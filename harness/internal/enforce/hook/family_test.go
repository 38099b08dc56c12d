package hook

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAProcessDoesNotInheritTheRuleOfAnEarlierOneWithItsID(t *testing.T) {
	const parent, child = 1 << 30, 1<<30 + 1
	f := newFamily()
	f.askers[child] = true
	f.expect(parent, "1", launch{rule: "first"})
	f.started[child] = launch{rule: "replacement"}
	f.confirm(parent, "1", child)
	assert.Equal(t, "replacement", f.launchOf(child, parent, nil).rule)

	f.expect(parent, "2", launch{rule: "second"})
	f.confirm(parent, "2", child)
	assert.Equal(t, "second", f.launchOf(child, parent, nil).rule)
}
