package verbs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
)

// List shows the live, detached, stale and kept roots.
func (c Caller) List(ctx context.Context) error {
	return c.runPlain(ctx, "list", func(_ context.Context, out *console.Console) error {
		roots, err := harness.List()
		if err != nil {
			return err
		}
		if len(roots) == 0 {
			out.Printf("no scratch roots")
			return nil
		}
		rows := [][]string{{"STATE", "APP", "AGE", "PORTS", "ROOT", "CHECKOUT"}}
		hasStacks := slices.ContainsFunc(roots, func(r harness.Root) bool { return r.PartOf != "" })
		if hasStacks {
			rows[0] = append(rows[0], "PART OF")
		}
		for _, r := range roots {
			age := "-"
			if !r.Created.IsZero() {
				age = console.Span(time.Since(r.Created))
			}
			state := string(r.State)
			if r.Detached {
				state = "detached"
			}
			row := []string{state, orDash(r.App), age, orDash(portList(r.Ports)), r.Path, orDash(r.Checkout)}
			if hasStacks {
				row = append(row, orDash(r.PartOf))
			}
			rows = append(rows, row)
		}
		out.Table(rows)
		return nil
	})
}

func portList(ports map[string]int) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		if name == "default" {
			list = slices.Insert(list, 0, strconv.Itoa(ports[name]))
		} else {
			list = append(list, fmt.Sprintf("%s=%d", name, ports[name]))
		}
	}
	return strings.Join(list, ",")
}

func orDash(text string) string { return cmp.Or(text, "-") }

// Sweep removes stale roots and, with --all, what this checkout has kept.
func (c Caller) Sweep(ctx context.Context) error {
	return c.runPlain(ctx, "sweep", func(ctx context.Context, out *console.Console) error {
		swept, err := harness.Sweep(ctx, harness.SweepOptions{All: c.On(allFlag), Repo: c.projectDir()})
		for _, path := range swept.Removed {
			out.Printf("removed %s", path)
		}
		for _, path := range swept.InUse {
			out.Printf("in use  %s", path)
		}
		if err == nil || len(swept.Removed) > 0 {
			out.Printf("sweep: removed %s, ended %s", console.Count(len(swept.Removed), "folder"),
				console.Count(swept.Ended, "process"))
		}
		return err
	})
}
