package verbs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Services shows what `use` takes: each service's installs with their versions, or the command that installs it.
func (c Caller) Services(ctx context.Context) error {
	return c.runPlain(ctx, "services", func(_ context.Context, out *console.Console) error {
		rows := [][]string{{"SERVICE", "INSTALLED", "VERSION", "PROGRAM, OR HOW TO INSTALL IT"}}
		names := services.Names()
		found := make([][][]string, len(names))
		var searches sync.WaitGroup // each install is started to learn its version, and some are slow
		for i, name := range names {
			searches.Go(func() { found[i] = serviceRows(name) })
		}
		searches.Wait()
		out.Table(append(rows, slices.Concat(found...)...))
		return nil
	})
}

func serviceRows(name string) (rows [][]string) {
	service, _ := services.Lookup(name)
	software := service.Spec(name).Software
	for _, install := range software.Installs() {
		rows = append(rows, []string{name, "yes", cmp.Or(install.Version, "unknown"), install.Program})
	}
	if len(rows) == 0 {
		return [][]string{{name, "no", "", software.Install}}
	}
	return rows
}

// Install installs the services of scratch.yaml that are missing, at their versions.
func (c Caller) Install(ctx context.Context) error {
	return c.runPlain(ctx, "install", func(ctx context.Context, out *console.Console) error {
		p, err := project.Load(c.Dir)
		if err != nil {
			return err
		}
		if err := p.Check(); err != nil {
			return err
		}
		specs := slices.DeleteFunc(p.Specs(), func(s harness.Spec) bool { return len(s.Software.Programs) == 0 })
		if len(specs) == 0 {
			out.Printf("no app uses a service, so there is nothing to install")
		}
		// Those with a version come first, because their installs also serve the others.
		slices.SortStableFunc(specs, func(a, b harness.Spec) int { return len(b.Version) - len(a.Version) })
		var errs []error
		for _, spec := range specs {
			program, missing := spec.Software.FindVersion(spec.Version)
			if missing != nil && len(spec.Software.Conda) == 0 {
				errs = append(errs, &harness.ConfigError{App: spec.Name, Err: missing})
				continue
			} else if missing != nil {
				if program, err = spec.Software.Download(ctx, spec.Version, out); err != nil {
					errs = append(errs, &harness.ConfigError{App: spec.Name, Err: err})
					continue
				}
			}
			out.Printf("%s: %s", spec.Name, program)
		}
		return cmp.Or(context.Cause(ctx), errors.Join(errs...))
	})
}
