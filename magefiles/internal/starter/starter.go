// Package starter looks at a repo and decides which starter files it lacks. It writes nothing.
// It may import internal, harness/services and compose.
package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Plan is what init does.
type Plan struct {
	// Files are to be written, and Kept are there already.
	Files []File
	Kept  []string
	// DraftedFrom names the files that a new scratch.yaml has its apps from.
	DraftedFrom []string
	// Fetch is the command that completes a go.mod among the Files.
	Fetch []string
	// Notes are what the user has to do by hand, and Next the commands to run.
	Notes, Next []string
	// Direct are the scratch commands that do the same as the mage targets in Next.
	Direct []string

	// scratch and test are the prefixes of the imported targets, such as "scratch:".
	scratch, test string
}

// File is a new file, named relative to the repo.
type File struct{ Name, Text string }

// Targets is what a plan needs from the table of verbs.
type Targets struct {
	// Names lists the mage targets of each package in magefiles.
	Names map[string][]string
	// Taskfile is the text of the tasks.
	Taskfile string
}

const registry = `# Ports by name. An app that is not listed, or whose port is taken, gets a free one of the band.
band: 15100-15999
ports:
  # app: {port: 15100, description: the app under its suite}
`

// Top returns the directory in which an init started in dir writes: that of the scratch.yaml
// above, unless that belongs to another checkout or Go module.
func Top(dir string) string {
	for at := dir; ; at = filepath.Dir(at) {
		switch {
		case first(at, "scratch.yaml", "scratch.yml") != "":
			return at
		case exists(at, ".git"), exists(at, "go.mod") && filepath.Base(at) != "magefiles", at == filepath.Dir(at):
			return dir
		}
	}
}

// For makes the plan for the repo in dir. from is a compose file in it, with slashes, or "" for the usual one.
// For fails if a file that scratch.yaml is drafted from has a mistake.
func For(dir, from string, release Release, targets Targets) (Plan, error) {
	var p Plan
	goDir := above(dir, "go.mod")
	isGo := goDir != "" || exists(dir, "go.work")
	text, app := "", "APP"
	switch have := first(dir, "scratch.yaml", "scratch.yml"); {
	case have != "" && from != "":
		return p, fmt.Errorf("%s is never overwritten; move it away to get a draft from %s", have, from)
	case have == "":
		d, err := newDraft(dir, from)
		if err != nil {
			const advice = "nothing is written; correct that, or make an empty scratch.yaml to get no draft"
			return p, fmt.Errorf("%w\n%s", err, advice)
		}
		text, app = config(d, isGo)
		p.DraftedFrom = d.sources
		p.noteUnread(d.unread())
	}
	fresh := p.add(dir, text, "scratch.yaml", "scratch.yml")
	if found := above(dir, "dev-ports.yaml", "dev-ports.yml"); found == "" || found == dir {
		p.add(dir, registry, "dev-ports.yaml", "dev-ports.yml")
	}
	mage := p.addModule(dir, goDir, release)
	p.addMagefile(dir, targets.Names)
	p.addTasks(dir, targets.Taskfile)
	if !fresh && !exists(dir, "go.work") {
		p.noteModules(dir)
	}
	if len(p.DraftedFrom) > 0 {
		p.Next = append(p.Next, mage+" "+p.scratch+"doctor")
		p.Direct = append(p.Direct, "scratch doctor")
	}
	if app != "" {
		p.Next = append(p.Next, mage+" "+p.scratch+"run "+app)
		p.Direct = append(p.Direct, "scratch run "+app)
	}
	hasGo := isGo || fresh && len(innerModules(dir)) > 0
	if hasGo {
		p.Next = append(p.Next, mage+" "+p.test+"safe")
		p.Direct = append(p.Direct, "scratch test")
	}
	var suites []runnerSuite
	if fresh {
		suites = runnerSuites(dir)
	}
	for _, s := range suites {
		p.Next = append(p.Next, mage+" "+p.test+"suite "+s.name)
		p.Direct = append(p.Direct, "scratch test "+s.name)
	}
	if !hasGo && len(suites) == 0 {
		p.Direct = append(p.Direct, "scratch test SUITE  # for an entry of test.suites in scratch.yaml")
	}
	return p, nil
}

// add plans a file under the first name, unless one of the names is taken.
func (p *Plan) add(dir, text string, names ...string) bool {
	if name := first(dir, names...); name != "" {
		p.Kept = append(p.Kept, name)
		return false
	}
	p.Files = append(p.Files, File{Name: names[0], Text: text})
	return true
}

func (p *Plan) noteUnread(files []string) {
	const most = 8
	if len(files) > most {
		files = append(files[:most], fmt.Sprintf("and %d more", len(files)-most))
	}
	if len(files) > 0 {
		p.Notes = append(p.Notes, "Not read: "+strings.Join(files, ", ")+".\n"+
			"For a draft from another compose file, remove scratch.yaml and run: scratch init --from FILE")
	}
}

// noteModules names the Go modules below dir whose tests the repo's scratch.yaml leaves out.
func (p *Plan) noteModules(dir string) {
	if strings.Contains(read(dir, first(dir, "scratch.yaml", "scratch.yml")), "modules:") {
		return
	}
	for _, sub := range innerModules(dir) {
		if first(filepath.Join(dir, sub), "scratch.yaml", "scratch.yml") == "" {
			p.Notes = append(p.Notes, sub+" is a Go module of its own. To run its tests, set test.modules to all.")
		}
	}
}

func (p *Plan) addTasks(dir, tasks string) {
	const ours = "Taskfile.scratch.yml"
	theirs := first(dir, "Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml",
		"Taskfile.dist.yml", "taskfile.dist.yml", "Taskfile.dist.yaml", "taskfile.dist.yaml")
	if theirs == "" {
		return
	}
	p.add(dir, tasks, ours)
	if !strings.Contains(read(dir, theirs), ours) {
		p.Notes = append(p.Notes, "For task scratch:run and task test:safe, add this to "+theirs+":\n"+
			"  includes:\n    scratchkit: {taskfile: "+ours+", flatten: true}")
	}
}

// above finds the directory, from dir up to the top of its git checkout, that has one of the files.
func above(dir string, names ...string) string {
	for first(dir, names...) == "" {
		if exists(dir, ".git") || dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// first returns the first of the names that exists in dir, or "".
func first(dir string, names ...string) string {
	for _, name := range names {
		if exists(dir, name) {
			return name
		}
	}
	return ""
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// read returns the text of a regular file of up to 1 MiB, and "" for anything else.
func read(dir, name string) string {
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

// list names the entries of a subdirectory that end in suffix, relative to dir.
func list(dir, sub, suffix string) []string {
	entries, _ := os.ReadDir(filepath.Join(dir, sub))
	var names []string
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), suffix) {
			names = append(names, filepath.ToSlash(filepath.Join(sub, e.Name())))
		}
	}
	return names
}
