package starter

import (
	"cmp"
	"fmt"
	"go/version"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/internal/shell"
)

const (
	module  = "github.com/scratchkit/scratchkit"
	command = module + "/magefiles/cmd/scratch"
	mage    = "github.com/magefile/mage"
	// A test checks that these two match go.mod.
	mageVersion = "v1.17.2"
	goVersion   = "1.26.0"
)

// Release is a copy of the toolkit that a repo can depend on.
type Release struct {
	Version string
	// Checkout is set when no proxy or git URL serves this copy.
	Checkout string
}

// Running describes the toolkit in this binary.
func Running() Release {
	r, fetched := Release{Version: "(devel)"}, false
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				r.Version, fetched = cmp.Or(m.Version, r.Version), m.Sum != "" && m.Replace == nil
			}
		}
	}
	if _, file, _, ok := runtime.Caller(0); ok && !fetched && filepath.IsAbs(file) {
		if dir := filepath.Join(file, "../../../.."); exists(dir, "go.mod") {
			r.Checkout = dir
		}
	}
	return r
}

// get is the `go get`, without its first word, that adds mage and the toolkit to a
// go.mod. It keeps the versions that are there.
func (r Release) get(mod string) string {
	version := r.Version
	if version == "(devel)" {
		version = "latest"
	}
	return "get -tool " + command + "@" + cmp.Or(required(mod, module), version) + " " + mage + "@" +
		cmp.Or(required(mod, mage), mageVersion)
}

// required is the version of a module in a go.mod, or "".
func required(mod, path string) string {
	for line := range strings.Lines(mod) {
		f := strings.Fields(strings.TrimPrefix(line, "require "))
		if len(f) > 1 && f[0] == path && strings.HasPrefix(f[1], "v") && !slices.Contains(f, "=>") {
			return f[1]
		}
	}
	return ""
}

// completeModule adds to go.mod and go.sum what the tools need. It is used in place of go get when the
// toolkit comes from a checkout, because go get would ask the proxy about a module that the proxy lacks.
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
			"mod edit -require " + module + "@v0.0.0 -replace " + shell.Quote(module+"="+release.Checkout), edit, fetch,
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
