package starter

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// addModule sees to it that some module requires mage and the toolkit, and
// returns the command that starts mage. It never changes a go.mod of the user's.
func (p *Plan) addModule(dir, goDir string, release Release) (mageCommand string) {
	goCommand, mageCommand := "go", "go tool mage"
	if goDir == "" || exists(dir, "magefiles/go.mod") {
		goDir, goCommand, mageCommand = filepath.Join(dir, "magefiles"), "go -C magefiles", "go -C magefiles tool mage -w .."
		if exists(dir, "go.work") && !strings.Contains(read(dir, "go.work"), "magefiles") {
			p.Next = append(p.Next, "go work use ./magefiles")
		}
		text := "module magefiles\n\ngo " + goVersion + "\n"
		if release.Checkout != "" {
			text += "\nreplace " + module + " => " + strconv.Quote(release.Checkout) + "\n"
		}
		if p.add(dir, text, "magefiles/go.mod") {
			p.Fetch = append(strings.Fields(goCommand), release.tools("")...)
			return mageCommand
		}
	}

	mod, before := read(goDir, "go.mod"), len(p.Next)
	isNew := required(mod, module) == "" && !strings.HasPrefix(mod, "module "+module+"\n")
	if isNew && release.Checkout != "" {
		p.Next = append(p.Next, goCommand+" mod edit -replace "+quote(module+"="+release.Checkout))
	}
	if isNew || !regexp.MustCompile(`(?m)^(tool)?\s*`+mage+`\s*(//.*)?$`).MatchString(mod) {
		p.Next = append(p.Next, goCommand+" "+strings.Join(release.tools(mod), " "))
	}
	if exists(goDir, "vendor/modules.txt") && (len(p.Next) > before || !strings.Contains(read(goDir, "vendor/modules.txt"), module+"/magefiles/scratch\n")) {
		p.Next = append(p.Next, goCommand+" mod vendor")
	}
	return mageCommand
}

// addMagefile adds the imports of the targets in a file of their own, beside any magefiles that exist.
func (p *Plan) addMagefile(dir string) {
	name, existing := "magefiles/magefile.go", list(dir, "magefiles", ".go")
	tagged := regexp.MustCompile(`(?m)^//\s*(go:build|\+build) +mage\b`)
	inRoot := slices.DeleteFunc(list(dir, ".", ".go"), func(f string) bool { return !tagged.MatchString(read(dir, f)) })
	switch {
	case len(inRoot) > 0 && len(p.Fetch) == 0: // mage prefers these to the folder.
		name, existing = "magefile_scratch.go", inRoot
	case len(existing) > 0:
		name = "magefiles/scratchkit.go"
	}
	var source string
	for _, f := range existing {
		text := read(dir, f)
		if strings.Contains(text, `"`+module+"/magefiles/") {
			p.Kept = append(p.Kept, f)
			return
		}
		source += text
	}
	// One duplicate would break every target, so the newcomer takes another name.
	alias := func(name, targets string) string {
		clash := regexp.MustCompile(`(?im)^func \((\w+ )?` + name + `\) (` + targets + `)\(`).FindStringSubmatch(source)
		if clash == nil {
			return name
		}
		p.Notes = append(p.Notes, fmt.Sprintf("Your magefile has %s:%s already, so the imported targets start with kit%[1]s: in place of %[1]s:.", name, strings.ToLower(clash[2])))
		return "kit" + name
	}
	p.scratch, p.test = alias("scratch", "run|up|list|sweep|ports|doctor|init"), alias("test", "safe|suite")
	p.add(dir, fmt.Sprintf(`//go:build mage

package main

import (
	//mage:import %s
	_ "%s/magefiles/scratch"
	//mage:import %s
	_ "%[2]s/magefiles/test"
)
`, p.scratch, module, p.test), name)
}

// quote spells one word for a shell, or for a command in scratch.yaml.
func quote(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./=@-") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
