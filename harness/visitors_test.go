package harness

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStackIsIdleOnlyAfterItsLastRequestHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := &stack{held: &holder{detached: true}, apps: []*instance{{progress: new(reporter)}}}, time.Now()
		slow := func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Hour) }
		long := s.visitors.count(http.HandlerFunc(slow))
		time.AfterFunc(30*time.Minute, func() { long.ServeHTTP(nil, nil) })
		s.hold(t.Context(), 2*time.Hour)
		assert.Equal(t, 30*time.Minute+5*time.Hour+2*time.Hour, time.Since(began))
	})
}
