package starter

import (
	"fmt"
	"go/version"
	"path/filepath"
	"regexp"
	"strings"
)

// completeModule adds to go.mod and go.sum what the tools need. For a checkout it
// replaces go get, which would ask the proxy about a module that it lacks.
const completeModule = "list -mod=mod tool"

// addModule makes sure that some module requires mage and the toolkit, and
// returns the command that starts mage. It never changes a go.mod of the user's.
func (p *Plan) addModule(dir, goDir string, release Release) (mageCommand string) {
	if goDir != "" && !exists(dir, "magefiles/go.mod") {
		p.addTools("go ", goDir, release)
		if len(p.Next) > 0 {
			p.noteGoLine(read(goDir, "go.mod"))
		}
		return "go tool mage"
	}
	const goCommand = "go -C magefiles "
	if exists(dir, "go.work") && !strings.Contains(read(dir, "go.work"), "magefiles") {
		p.Next = append(p.Next, "go work use ./magefiles")
	}
	text, fetch := "module magefiles\n\ngo "+goVersion+"\n", release.get("")
	if release.Checkout != "" {
		text += fmt.Sprintf("\ntool (\n\t%s\n\t%s\n)\n\nrequire %s v0.0.0\n\nreplace %[3]s => %q\n", mage, command,
			module, release.Checkout)
		fetch = completeModule
	}
	if p.add(dir, text, "magefiles/go.mod") {
		p.Fetch = strings.Fields(goCommand + fetch)
		p.noteCheckout(release)
	} else {
		p.addTools(goCommand, filepath.Join(dir, "magefiles"), release)
	}
	return goCommand + "tool mage -w .."
}

// addTools lists the commands that make mage and the toolkit tools of the module in dir.
func (p *Plan) addTools(goCommand, dir string, release Release) {
	mod, edit := read(dir, "go.mod"), "mod edit -tool "+mage+" -tool "+command
	have := required(mod, module) != "" || strings.HasPrefix(mod, "module "+module+"\n")
	fetch := completeModule
	if above(dir, "go.work") != "" {
		fetch = "mod tidy" // A workspace refuses -mod=mod.
	}
	var steps []string
	switch {
	case have && regexp.MustCompile(`(?m)^(tool)?\s*`+mage+`\s*(//.*)?$`).MatchString(mod):
	case have && strings.Contains(mod, module+" =>"):
		steps = []string{edit, fetch}
	case !have && release.Checkout != "":
		steps = []string{
			"mod edit -require " + module + "@v0.0.0 -replace " + quote(module+"="+release.Checkout), edit, fetch,
		}
		p.noteCheckout(release)
	default:
		steps = []string{release.get(mod)}
	}
	if exists(dir, "vendor/modules.txt") &&
		(len(steps) > 0 || !strings.Contains(read(dir, "vendor/modules.txt"), module+"/magefiles/scratch\n")) {
		steps = append(steps, "mod vendor")
	}
	for _, step := range steps {
		p.Next = append(p.Next, goCommand+step)
	}
}

func (p *Plan) noteGoLine(mod string) {
	// Go takes a missing line for 1.16.
	line := regexp.MustCompile(`(?m)^go\s+(\S+)`).FindStringSubmatch(mod + "\ngo 1.16")
	if version.Compare(version.Lang("go"+line[1]), version.Lang("go"+goVersion)) < 0 {
		p.Notes = append(p.Notes, "The commands below raise the go line of go.mod from "+line[1]+" to "+goVersion+
			". To keep it, give magefiles/\n"+
			"a separate go.mod and run scratch init again. The scratch command needs neither them nor the magefile.")
	}
}

func (p *Plan) noteCheckout(release Release) {
	if release.Checkout != "" {
		p.Notes = append(p.Notes,
			"The mage targets come from "+release.Checkout+", by a replace line in go.mod. For teammates and CI,\n"+
				"make that path relative, or use a git URL as scratchkit's README shows.")
	}
}
