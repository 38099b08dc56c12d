package stack

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhenAStackIsNoLongerWanted(t *testing.T) {
	type span struct{ from, to time.Duration }
	const idle, minute, second = 2 * time.Hour, time.Minute, time.Second
	for name, c := range map[string]struct {
		request, client, missing span
		want                     time.Duration
		reason                   string
	}{
		"unused":         {want: idle, reason: "not used for 2h"},
		"a long request": {request: span{30 * minute, 5 * time.Hour}, want: 5*time.Hour + idle, reason: "not used"},
		"a brief client": {client: span{30 * minute, 31*minute + second}, want: 31*minute + idle, reason: "not used"},
		"a late client":  {client: span{idle - second, idle + second}, want: 2 * idle, reason: "not used"},
		"removed":        {missing: span{minute, idle}, want: minute + lookEvery, reason: "it was removed"},
		"moved and back": {missing: span{minute, minute + second}, want: idle, reason: "not used"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				during := func(s span) bool { return s.from <= time.Since(began) && time.Since(began) < s.to }
				w := watch{idle: idle, visitors: new(visitors), hasClient: func() bool { return during(c.client) }}
				w.removed = func() string { return map[bool]string{true: "it"}[during(c.missing)] }
				time.AfterFunc(c.request.from, func() {
					time.AfterFunc(c.request.to-c.request.from, w.visitors.requests.add())
				})
				assert.Contains(t, w.await(t.Context(), nil), c.reason)
				assert.Equal(t, c.want, time.Since(began))
			})
		})
	}
}
