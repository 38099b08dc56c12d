package verbs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
	"github.com/scratchkit/scratchkit/ports"
)

// Ports shows the registry, who holds what, and the conflicts.
func (c Caller) Ports(ctx context.Context) error {
	return c.runPlain(ctx, "ports", func(ctx context.Context, out *console.Console) error {
		registry, err := ports.Find(c.projectDir())
		if err != nil {
			return &harness.ConfigError{Err: err}
		}
		out.Printf("%s", registryLine(registry))
		entries := append(slices.Clone(registry.Entries), unregisteredPorts(registry)...)
		uses := inspect(ctx, entries)
		rows := [][]string{{"NAME", "PORT", "STATE", "HOLDER", "DESCRIPTION"}}
		for i, e := range entries {
			state := "free"
			if uses[i].Leased {
				state = "leased"
			} else if uses[i].Busy {
				state = "busy"
			}
			rows = append(rows, []string{e.Name, strconv.Itoa(e.Port), state, orDash(uses[i].Holder), e.Description})
		}
		if len(entries) > 0 {
			out.Table(rows)
		}
		showConflicts(ctx, out, registry, uses)
		return checkEntries(out, registry, c.Dir)
	})
}

// checkEntries returns the faults of the entries that the apps of the project in dir use, or all faults if the
// apps are not known. It only prints the other faults, because the file may also hold numbers that are not ports.
func checkEntries(out *console.Console, r *ports.Registry, dir string) error {
	var names []string
	if p, err := project.Load(dir); err == nil {
		for _, spec := range p.Specs() {
			main := cmp.Or(spec.Port, spec.Name)
			if _, err := strconv.Atoi(main); err == nil {
				main = spec.Name // the number is a fixed port
			}
			names = append(names, main)
			for _, port := range spec.Ports {
				names = append(names, main+"-"+port)
			}
		}
	}
	if err := r.Check(names...); err != nil {
		return &harness.ConfigError{Err: err}
	}
	if err := r.Check(); err != nil {
		out.Text("no app uses these entries, so they stop nothing:\n" + err.Error())
	}
	return nil
}

func registryLine(r *ports.Registry) string {
	return fmt.Sprintf("registry: %s (%s), band %d-%d", cmp.Or(r.File, "no dev-ports.yaml"),
		console.Count(len(r.Entries), "port"), r.Band.Start, r.Band.End)
}

// unregisteredPorts lists the unregistered ports of this user's live runs.
func unregisteredPorts(r *ports.Registry) []ports.Entry {
	roots, _ := harness.List() // A bad base is for list and doctor to report.
	var entries []ports.Entry
	for _, root := range roots {
		for name, port := range root.Ports {
			if root.State == harness.Live && owner(r, port) == nil {
				entries = append(entries, ports.Entry{Name: strings.TrimSuffix(root.App+"-"+name, "-default"),
					Port: port, Description: "(not registered)"})
			}
		}
	}
	slices.SortFunc(entries, func(a, b ports.Entry) int { return a.Port - b.Port })
	return entries
}

func owner(r *ports.Registry, port int) *ports.Entry {
	if i := slices.IndexFunc(r.Entries, func(e ports.Entry) bool { return e.Port == port }); i >= 0 {
		return &r.Entries[i]
	}
	return nil
}

// inspect asks about several ports at once, because a stopped holder makes each question wait for a time-out.
func inspect(ctx context.Context, entries []ports.Entry) []ports.Use {
	uses := make([]ports.Use, len(entries))
	var group errgroup.Group
	group.SetLimit(16)
	for i, e := range entries {
		group.Go(func() error {
			uses[i] = ports.Inspect(ctx, e.Port)
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return uses
}

// showConflicts lists the ports that are taken, and the overrides. Neither is an error,
// because a registry also lists servers that are started by hand.
func showConflicts(ctx context.Context, out *console.Console, r *ports.Registry, uses []ports.Use) {
	for i, e := range r.Entries {
		if uses[i].Busy && !uses[i].Leased {
			out.Printf("conflict: port %d of %s is in use by %s; a run would take one from the band", e.Port, e.Name,
				cmp.Or(uses[i].Holder, "another process"))
		}
	}
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		if name, value, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "DEV_PORT_") && value != "" {
			if why := overrideProblem(ctx, r, name, value); why != "" {
				out.Printf("conflict: %s %s", setting, why)
			} else {
				out.Printf("override: %s", setting)
			}
		}
	}
}

// overrideProblem says why the port in an override variable cannot be used. It returns "" if it can.
func overrideProblem(ctx context.Context, r *ports.Registry, variable, value string) string {
	port, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || port < 1 || port > 65535 {
		return "is not a port from 1 to 65535"
	}
	if e := owner(r, port); e != nil && ports.Variable(e.Name) != variable {
		return fmt.Sprintf("is registered to %s (%s:%d)", e.Name, r.File, e.Line)
	}
	if use := ports.Inspect(ctx, port); use.Busy || use.Leased {
		return "is in use by " + cmp.Or(use.Holder, "another process")
	}
	return ""
}
