// Package platform boots a platform server: a program that takes --product,
// --port, --vault, --dist and --backup-schedule, answers on /healthz, and
// reports its state paths on /api/paths, as package homes helps it to.
package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// Options describes a platform server. Only Server and Product are required.
// Variables expand in Server, Product and Args, as in any command.
type Options struct {
	// Server is the program.
	Server string
	// Product is the value of --product and, unless App has one, the app's name.
	Product string
	// Vault is the fixture that is copied to vault in the root. Default: no --vault.
	Vault string
	// Dist holds the web assets, copied to dist in the root. Default: no --dist.
	Dist string
	// Schedule is the time between backups. Default: no --backup-schedule.
	Schedule time.Duration
	// Health is the readiness endpoint. Default: /healthz, or App.Ready alone if that is set.
	Health string
	// Paths is the paths endpoint. Default: App.Paths, else /api/paths.
	Paths string
	// Args are more arguments for the server.
	Args []string
	// Homes are added to those of App.
	Homes map[string]string
	// App holds every other setting. Its Run must be empty.
	App harness.Spec
}

// Start boots the server, as [harness.Start] does.
func Start(ctx context.Context, o Options) (*harness.App, error) {
	spec, err := o.Spec()
	if err != nil {
		return nil, err
	}
	return harness.Start(ctx, spec)
}

// Spec gives App with its command, fixtures, probe and paths endpoint filled in.
func (o Options) Spec() (harness.Spec, error) {
	spec := o.App
	spec.Name = cmp.Or(spec.Name, o.Product)
	if err := o.check(spec.Name); err != nil {
		return harness.Spec{}, err
	}
	spec.Homes, spec.Fixtures = merged(spec.Homes, o.Homes), merged(spec.Fixtures, nil)

	spec.Run = []string{o.Server, "--product", o.Product, "--port", "$PORT"}
	for _, f := range o.fixtures() {
		if source := cmp.Or(f.source, spec.Fixtures[f.place]); source != "" {
			spec.Fixtures[f.place] = source
			spec.Run = append(spec.Run, "--"+f.place, "$SCRATCH_ROOT/"+f.place)
		}
	}
	if o.Schedule > 0 {
		spec.Run = append(spec.Run, "--backup-schedule", o.Schedule.String())
	}
	spec.Run = append(spec.Run, o.Args...)

	if spec.Ready.IsZero() {
		spec.Ready = ready.HTTP(cmp.Or(o.Health, "/healthz"))
	} else if o.Health != "" {
		spec.Ready = ready.All(ready.HTTP(o.Health), spec.Ready)
	}
	spec.Paths = cmp.Or(o.Paths, spec.Paths, "/api/paths")
	return spec, nil
}

type fixture struct{ place, source string }

func (o Options) fixtures() []fixture { return []fixture{{"vault", o.Vault}, {"dist", o.Dist}} }

func (o Options) check(name string) error {
	var errs []error
	refuse := func(wrong bool, why string, key ...string) {
		if wrong {
			errs = append(errs, &harness.ConfigError{App: name, Key: key, Err: errors.New(why)})
		}
	}
	refuse(o.Server == "", "name the server's program", "platform", "server")
	refuse(o.Product == "", "name the product", "platform", "product")
	refuse(o.Schedule < 0, "the time is negative", "platform", "schedule")
	refuse(len(o.App.Run) > 0, "platform makes the command; remove one of the two, or use platform.args", "run")
	refuse(o.Paths != "" && o.App.Paths != "" && o.Paths != o.App.Paths,
		"platform.paths names another endpoint; remove one of the two", "paths")
	for _, f := range o.fixtures() {
		why := fmt.Sprintf("platform.%s is copied there too; remove one of the two", f.place)
		refuse(f.source != "" && o.App.Fixtures[f.place] != "", why, "fixtures", f.place)
	}
	return errors.Join(errs...)
}

func merged(a, b map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return all
}
