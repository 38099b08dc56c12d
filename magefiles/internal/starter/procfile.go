package starter

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/compose"
)

var (
	processLine = lazy.Regexp(`^([\w-]+)\s*:\s*(\S.*)$`)
	assignment  = lazy.Regexp(`^\w+=`)
	usesPort    = lazy.Regexp(`\$\{?PORT\b`)
	// plainVariable matches a variable that has no default.
	plainVariable = lazy.Regexp(`\$([A-Za-z_]\w*)|\$\{(\w+)\}`)
)

// moveProcfile adds an app for each process. As on Heroku, web listens on $PORT, and release runs before the others.
// As with foreman, each has the variables of .env.
func (d *draft) moveProcfile() error {
	file := first(d.dir, "Procfile.dev", "Procfile")
	if file == "" {
		return nil
	}
	data, err := yamltree.ReadFile(filepath.Join(d.dir, file))
	if err != nil {
		return err
	}
	if err := d.project.ReadDotenv(); err != nil {
		return err
	}
	d.sources = append(d.sources, file)
	var needs []compose.Need
	for _, a := range d.apps {
		if a.service != nil && !a.from.IsOptional {
			needs = append(needs, compose.Need{Name: a.from.Name})
		}
	}
	var added []*app
	var commands []string
	for i, line := range strings.Split(yamltree.Text(data), "\n") {
		line = strings.TrimSpace(line)
		if match := processLine().FindStringSubmatch(line); match != nil {
			a := d.add(&compose.Service{Name: match[1], Hosts: []string{match[1]}, Context: "."})
			added, commands = append(added, a), append(commands, match[2])
			if match[1] == "release" {
				needs = append(needs, compose.Need{Name: match[1]})
			}
		} else if line != "" && line[0] != '#' {
			return fmt.Errorf("%s:%d: want NAME: COMMAND", filepath.Join(d.dir, file), i+1)
		}
	}
	for i, a := range added {
		if a.from.Needs = needs; d.project.Dotenv.Exists {
			a.from.EnvFiles = []compose.EnvFile{d.project.Dotenv}
		}
		d.moveProcess(a, commands[i])
	}
	return nil
}

func (d *draft) moveProcess(a *app, command string) {
	a.isOwn = true
	switch {
	case a.from.Name == "release":
		a.kind = "job"
	case a.from.Name != "web" && !usesPort().MatchString(command):
		a.kind = "worker"
	}
	words := slices.DeleteFunc(strings.Fields(command), assignment().MatchString)
	if !canRun(d.dir, words) && (len(words) == 0 || !slices.Contains([]string{"cd", "exec"}, words[0])) {
		d.chooseCommand(a, strings.Fields(command))
		return
	}
	t := translation{draft: d, from: a}
	if run := t.addresses(command); t.problem == "" {
		command = run
	} else {
		a.isOff = true
		a.note("Its command names a server outside this file. Change that, then take the comment marks away.")
	}
	a.set("run", scalar(command))
	for _, match := range plainVariable().FindAllStringSubmatch(command, -1) {
		name := match[1] + match[2]
		_, isInFile := d.project.Dotenv.Lookup(name)
		isGiven := isInFile || name == "PORT" && a.kind == "" || slices.Contains(givenByRun, name) ||
			slices.ContainsFunc(t.to, func(to *app) bool { return strings.HasPrefix(name, to.variable("")) })
		if !isGiven && !slices.ContainsFunc(a.env, func(e entry) bool { return e.name == name }) {
			a.env = append(a.env, entry{name: name, note: "run uses it; give a value"})
		}
	}
}
