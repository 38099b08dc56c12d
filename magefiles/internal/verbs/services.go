package verbs

import (
	"context"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
)

// Services shows what `use` takes, with the program that each service would run or the command that installs it.
func (c Caller) Services(ctx context.Context) error {
	return c.runPlain(ctx, "services", func(_ context.Context, out *console.Console) error {
		rows := [][]string{{"SERVICE", "INSTALLED", "PROGRAM, OR HOW TO INSTALL IT"}}
		for _, name := range services.Names() {
			service, _ := services.Lookup(name)
			software := service.Spec(name).Software
			if path, err := software.Find(); err == nil {
				rows = append(rows, []string{name, "yes", path})
			} else {
				rows = append(rows, []string{name, "no", software.Install})
			}
		}
		out.Table(rows)
		return nil
	})
}
