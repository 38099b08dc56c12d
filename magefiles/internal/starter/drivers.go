package starter

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/services"
)

// serviceHints returns commented apps for the services whose client libraries the repo depends on.
func serviceHints(dir string) string {
	modules, m := directRequirements(dir), packageJSON(dir)
	var lines strings.Builder
	var names []string
	for _, name := range services.Names() {
		service, _ := services.Lookup(name)
		keys, driver := "use: "+name, firstWhere(modules, func(module string) bool {
			return slices.ContainsFunc(service.GoModules, func(known string) bool {
				return module == known || strings.HasPrefix(module, known+"/") // such as a major version
			})
		})
		if driver == "" {
			driver = firstWhere(service.NPMPackages, m.dependsOn)
			if service.URL != "" {
				keys += fmt.Sprintf(", dsn: %q", service.URL)
			}
		}
		if driver != "" {
			names = append(names, name)
			fmt.Fprintf(&lines, "  # %s: {%s}  # for %s\n", name, keys, driver)
		}
	}
	if len(names) == 0 {
		return ""
	}
	const advice = "  # Services that this repo has clients for. Take the comment marks away, and give an app\n" +
		"  # `needs: [%s]`; it then gets $%s_DSN. `scratch services` shows what is installed.\n"
	return fmt.Sprintf(advice, names[0], strings.ToUpper(names[0])) + lines.String() + "\n"
}

func firstWhere(list []string, match func(string) bool) string {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return ""
}

// directRequirements lists the modules that the repo's own code imports.
func directRequirements(dir string) (modules []string) {
	goDir := above(dir, "go.mod")
	if goDir == "" {
		return nil
	}
	file, err := modfile.ParseLax("go.mod", []byte(read(goDir, "go.mod")), nil)
	if err != nil {
		return nil // go reports a broken file
	}
	for _, r := range file.Require {
		if !r.Indirect {
			modules = append(modules, r.Mod.Path)
		}
	}
	return modules
}

func (m manifest) dependsOn(name string) bool {
	return m.Dependencies[name] != "" || m.DevDependencies[name] != ""
}
