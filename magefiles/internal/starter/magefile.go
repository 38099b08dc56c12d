package starter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// addMagefile adds the imports of the targets in a file of their own, beside any magefiles that exist.
func (p *Plan) addMagefile(dir string, targets map[string][]string) {
	name, existing := "magefiles/magefile.go", list(dir, "magefiles", ".go")
	tagged := regexp.MustCompile(`(?m)^//\s*(go:build|\+build) +mage\b`)
	inRoot := slices.DeleteFunc(list(dir, ".", ".go"), func(f string) bool { return !tagged.MatchString(read(dir, f)) })
	switch {
	case len(inRoot) > 0 && len(p.Fetch) == 0: // mage prefers these files to the directory magefiles.
		name, existing = "magefile_scratch.go", inRoot
	case len(existing) > 0:
		name = "magefiles/scratchkit.go"
	}
	var source, imports string
	for _, f := range existing {
		text := read(dir, f)
		if importOf("(?:scratch|test)").MatchString(text) {
			p.Kept = append(p.Kept, f)
		}
		source += text
	}
	// use returns the prefix of a package's targets, and imports it if need be.
	use := func(name, alias string) string {
		if have := importOf(name).FindStringSubmatch(source); have != nil {
			return strings.TrimPrefix(have[1]+have[2]+":", ":")
		}
		// mage runs no target at all if two have the same name, so our import gets another alias.
		names := strings.Join(targets[name], "|")
		method := regexp.MustCompile(`(?im)^func \((\w+ )?` + alias + `\) (` + names + `)\(`)
		if clash := method.FindStringSubmatch(source); clash != nil {
			p.Notes = append(p.Notes, fmt.Sprintf("Your magefile has %s:%s already, so the targets imported from "+
				"magefiles/%s start with kit%[1]s: in place of %[1]s:.", alias, strings.ToLower(clash[2]), name))
			alias = "kit" + alias
		}
		imports += fmt.Sprintf("\t//mage:import %s\n\t_ \"%s/magefiles/%s\"\n", alias, module, name)
		return alias + ":"
	}
	p.scratch = use("scratch", "scratch")
	if !importOf("scratch").MatchString(source) {
		use("stack", "scratch")
	} else if !importOf("stack").MatchString(source) {
		// The version that the repo requires may be older than that package.
		p.Notes = append(p.Notes, "For the targets of a live stack, also import "+module+"/magefiles/stack, "+
			"with the comment //mage:import scratch.")
	}
	p.test = use("test", "test")
	if imports != "" && !slices.Contains(p.Kept, name) {
		p.add(dir, "//go:build mage\n\npackage main\n\nimport (\n"+imports+")\n", name)
	}
}

// importOf matches mage's import of a package of targets, and captures its alias.
func importOf(name string) *regexp.Regexp {
	const mark = `//\s*mage:import[ \t]*(\w*)`
	path := `"` + regexp.QuoteMeta(module) + `/magefiles/` + name + `"`
	return regexp.MustCompile(`(?m)^\s*` + mark + `\s*\n[^"\n]*` + path + `|` + path + `[ \t]*` + mark)
}
