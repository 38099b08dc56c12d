package stack

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

func TestAStackIsIdleOnlyAfterItsLastRequestHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Stack{options: Options{Detached: true}, plan: new(plan.App), life: context.Background()}
		s.byName = map[string]*app.App{"": new(app.App)}
		began := time.Now()
		time.AfterFunc(30*time.Minute, func() { time.AfterFunc(5*time.Hour, s.Use()) })
		s.Hold(t.Context(), 2*time.Hour)
		assert.Equal(t, 30*time.Minute+5*time.Hour+2*time.Hour, time.Since(began))
	})
}
