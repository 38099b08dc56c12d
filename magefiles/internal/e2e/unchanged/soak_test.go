//go:build integration && soak && linux

package unchanged_test

import (
	"strconv"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestSoakSignalsGiveNoWrongAnswerIdleOrUnderLoad(t *testing.T) {
	w := world.Unprivileged(t)
	tries := 100_000
	if testing.Short() {
		tries = 10_000
	}
	signalLoops(t, w, tries)
	for range 2 {
		w.Start("sh", "-c", "while :; do :; done")
	}
	signalLoops(t, w, tries)
}

func TestSoakRandomCallsGetTheSameAnswers(t *testing.T) {
	w := world.Unprivileged(t)
	for seed := 100; seed < 110; seed++ {
		same(t, w, compile(t, here+"calls.c"), strconv.Itoa(seed), "10000")
	}
}

func TestSoakNoRouteToTheHomeIsMissed(t *testing.T) { checkRoutes(t, 13, 150) }
