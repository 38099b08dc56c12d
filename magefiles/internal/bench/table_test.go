//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// samples holds one measure for each round.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) mean() (mean float64) {
	for _, v := range s {
		mean += v / float64(len(s))
	}
	return mean
}

// minus subtracts round by round.
func (s samples) minus(other samples) (rest samples) {
	for i, v := range s {
		rest = append(rest, v-other[i])
	}
	return rest
}

// reach is a goal for a ratio. The zero value sets none.
type reach struct {
	text string
	met  func(ratio float64) bool
}

func atMost(limit float64) reach {
	return reach{fmt.Sprintf("≤ %.2f", limit), func(ratio float64) bool { return ratio <= limit }}
}

func below(limit float64) reach {
	return reach{fmt.Sprintf("< %.2f", limit), func(ratio float64) bool { return ratio < limit }}
}

func above(limit float64) reach {
	return reach{fmt.Sprintf("> %.2f", limit), func(ratio float64) bool { return ratio > limit }}
}

type row struct {
	work, baseline string
	ours, theirs   float64
	unit           string
	reach          reach
	rounds         int
}

// compare adds a row of the medians of two times.
func (b *bench) compare(work string, ours samples, baseline string, theirs samples, goal reach) {
	b.rows = append(b.rows, row{work, baseline, ours.median(), theirs.median(), "ms", goal, len(ours)})
}

const header = `| case | work | median | baseline | its median | ratio | reach | rounds |
|---|---|--:|---|--:|--:|---|--:|`

func (r row) line(name string) string {
	ratio, verdict := r.ours/r.theirs, "none"
	switch {
	case r.reach.met == nil:
	case r.ours < 0 || r.theirs <= 0:
		verdict = r.reach.text + ", **lost in noise**" // a difference of two times
	case r.reach.met(ratio):
		verdict = r.reach.text + ", met"
	default:
		verdict = r.reach.text + ", **missed**"
	}
	cells := []string{
		name, r.work, figure(r.ours, r.unit), r.baseline, figure(r.theirs, r.unit),
		fmt.Sprintf("%.3f", ratio), verdict, strconv.Itoa(r.rounds),
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func figure(value float64, unit string) string {
	if value < 100 {
		return fmt.Sprintf("%.1f %s", value, unit)
	}
	return fmt.Sprintf("%.0f %s", value, unit)
}
