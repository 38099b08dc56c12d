package starter

import (
	"cmp"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/magefiles/internal/compose"
)

// A draft holds the apps that are made from a repo's compose file and Procfile.
type draft struct {
	dir     string
	project *compose.Project
	sources []string // the files
	apps    []*app
	fixed   map[int]*app
	// passwords maps each password of the original that no service has to the service whose password replaces it.
	passwords map[string]*app
}

// An app is an entry of a draft.
type app struct {
	name string
	from *compose.Service
	// service is set for a known image.
	service *services.Service
	// isOwn is set for the repo's own program. An app that is neither that nor a service is off.
	isOwn bool
	// isOff is set for an app that cannot run as it is, and is written as a comment.
	isOff bool
	kind  string
	// ports are those that it listens on in its container, the main one first. port is its fixed port.
	ports []int
	port  int
	// command is the words of run, unless keys has that key.
	command []string
	keys    []string // finished lines
	needs   []*app
	env     []entry
	files   []string // env_file
	notes   []string
	// password is a service's known password. hasOtherAccount is set if the original's account does not exist.
	password        string
	hasOtherAccount bool
}

// An entry is a variable of an app's env. to lists the apps that it is about.
type entry struct {
	name, value, note string
	to                []*app
}

func (a *app) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(a.notes, note) {
		a.notes = append(a.notes, note)
	}
}

func (a *app) noteMount(m compose.Mount) {
	a.note("Not moved: the volume %s.", strings.TrimPrefix(m.Source+":"+m.Target, ":"))
}

// isClient reports whether an app is another's image that is set up to use a service. It may well be the repo's own
// program, so its variables are worth having in a comment.
func (a *app) isClient() bool {
	return !a.isOwn && a.service == nil && len(a.needs) > 0 && len(variablesOf(a.from)) > 0
}

func (a *app) set(key, value string) { a.keys = append(a.keys, key+": "+value) }

// variable returns the name of a variable that the stack gives for the app, such as DB_PORT.
func (a *app) variable(suffix string) string { return variablePrefix(a.name) + "_" + suffix }

func variablePrefix(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// reaches reports whether other is in the app's stack.
func (a *app) reaches(other *app) bool {
	stack := []*app{a}
	for i := 0; i < len(stack); i++ {
		for _, need := range stack[i].needs {
			if !slices.Contains(stack, need) {
				stack = append(stack, need)
			}
		}
	}
	return slices.Contains(stack, other)
}

// need adds other to the app's needs, unless that makes a cycle.
func (a *app) need(other *app) {
	if !slices.Contains(a.needs, other) && !other.reaches(a) {
		a.needs = append(a.needs, other)
	}
}

// newDraft reads a compose file, by default the usual one, and the Procfile. Without those, the draft has no sources.
func newDraft(dir, composeFile string) (*draft, error) {
	project, err := compose.Load(dir, composeFile)
	if err != nil {
		return nil, err
	}
	d := &draft{dir: dir, project: project, sources: project.Files, fixed: map[int]*app{}, passwords: map[string]*app{}}
	// The services come first: they get the fixed ports, and say which variables are passwords.
	for _, s := range project.Services {
		a := d.add(s)
		image, isKnown := services.LookupImage(project.Reveal(s.Image))
		if isKnown && s.Context == "" && runsServer(s, image.Service) {
			d.moveService(a, image)
			continue
		}
		s.Context = cmp.Or(s.Context, d.mountedCode(s))
		a.isOwn, a.isOff = s.Context != "", s.Context == ""
	}
	for _, a := range d.apps {
		if a.isOwn {
			d.moveOwn(a)
		}
	}
	if !slices.ContainsFunc(d.apps, func(a *app) bool { return a.isOwn }) {
		if err := d.moveProcfile(); err != nil {
			return nil, err
		}
	}
	for _, a := range d.apps {
		d.moveNeeds(a)
	}
	for _, a := range d.apps {
		if a.isOwn {
			d.moveVariables(a)
			d.moveCommands(a)
		} else if a.isClient() {
			d.moveVariables(a)
		}
	}
	return d, nil
}

// mountedCode returns the directory of the repo in which a container such as node or golang runs its command, or "".
func (d *draft) mountedCode(s *compose.Service) string {
	for _, m := range s.Mounts {
		if m.Target == s.WorkingDir && !m.IsVolume && len(s.Entrypoint)+len(s.Command) > 0 {
			if source := d.project.Path(m.Source); filepath.IsLocal(source) {
				return source
			}
		}
	}
	return ""
}

// unread lists the repo's other compose files and Procfiles.
func (d *draft) unread() (files []string) {
	for _, sub := range append(projectDirs(d.dir, "."), ".devcontainer", ".docker") {
		for _, file := range list(d.dir, sub, "") {
			if composeOrProcfile().MatchString(file) && !slices.Contains(d.sources, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

var composeOrProcfile = lazy.Regexp(`\bcompose\b.*\.ya?ml$|^Procfile(\.dev)?$`)

func (d *draft) add(s *compose.Service) *app {
	a := &app{name: d.freeName(s.Name), from: s}
	d.apps = append(d.apps, a)
	return a
}

// freeName returns a name that no app has, and that can start the name of a variable.
func (d *draft) freeName(wish string) string {
	wish = strings.Map(nameCharacter, wish[:min(len(wish), 50)])
	if wish == "" || wish[0] == '-' || '0' <= wish[0] && wish[0] <= '9' {
		wish = "app-" + wish
	}
	name := wish
	isTaken := func(other *app) bool { return variablePrefix(other.name) == variablePrefix(name) }
	for i := 2; slices.ContainsFunc(d.apps, isTaken); i++ {
		name = wish + "-" + strconv.Itoa(i)
	}
	return name
}

// fix gives an app a fixed port, unless it or the port has been given away.
func (d *draft) fix(a *app, port int) bool {
	if a.port == 0 && d.fixed[port] == nil {
		a.port, d.fixed[port] = port, a
	}
	return a.port == port
}

// byHost returns the app that has a host name in the compose file, or nil.
func (d *draft) byHost(host string) *app {
	for _, a := range d.apps {
		if slices.ContainsFunc(a.from.Hosts, func(name string) bool { return strings.EqualFold(name, host) }) {
			return a
		}
	}
	return nil
}

func (d *draft) moveNeeds(a *app) {
	var unmoved []string
	for _, need := range a.from.Needs {
		other := d.byHost(need.Name)
		if other != nil && other.isOwn && need.MustFinish {
			other.kind = "job"
		}
		if other == nil || other.isOff {
			unmoved = append(unmoved, need.Name)
		} else {
			a.need(other)
		}
	}
	if len(unmoved) > 0 {
		a.note("Not moved: depends_on %s.", strings.Join(unmoved, ", "))
	}
}

var localURL = lazy.Regexp(`\b(https?)://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\d+))?(/[^\s'"$]*)?`)

// moveOwn decides how a service that is built from the repo runs, and where it listens.
func (d *draft) moveOwn(a *app) {
	s := a.from
	for _, port := range s.Ports {
		if !slices.Contains(a.ports, port.Target) {
			a.ports = append(a.ports, port.Target)
		}
		if port.Published != 0 && port.Published != port.Target {
			a.note("Not moved: the published port %d. Clients use %d.", port.Published, port.Target)
		}
	}
	if port := d.mainPort(s); port != 0 {
		a.ports = slices.Insert(slices.DeleteFunc(a.ports, func(p int) bool { return p == port }), 0, port)
	}
	for _, port := range d.dialledPorts(a) {
		if !slices.Contains(a.ports, port) {
			a.ports = append(a.ports, port)
		}
	}
	if len(a.ports) == 0 {
		a.kind = "worker"
	}
	for _, m := range s.Mounts {
		if m.IsVolume || d.project.Path(m.Source) != s.Context { // the app runs in that directory
			a.noteMount(m)
		}
	}
	if s.WorkingDir != "" && d.mountedCode(s) != s.Context {
		a.note("Not moved: working_dir.")
	}
	d.chooseCommand(a, slices.Concat(s.Entrypoint, s.Command))
	for _, port := range a.ports {
		if other := d.fixed[port]; other != nil {
			a.isOff = true
			a.note("%s has the port %d too. Make this app listen on another, or on $PORT.", other.name, port)
		}
	}
	for _, port := range a.ports {
		if !a.isOff {
			d.fixed[port] = a
		}
		a.port = cmp.Or(a.port, port)
	}
}

// mainPort returns the port that a service's health check or its variable PORT names, or 0.
func (d *draft) mainPort(s *compose.Service) int {
	text := ""
	if url := localURL().FindStringSubmatch(d.project.Settle(strings.Join(s.Health, " "))); url != nil {
		text = cmp.Or(url[2], map[string]string{"http": "80", "https": "443"}[url[1]])
	} else if i := slices.IndexFunc(s.Env, func(v compose.Variable) bool { return v.Name == "PORT" }); i >= 0 {
		text = d.project.Settle(s.Env[i].Value)
	}
	return portNumber(text)
}

var hostAndPort = lazy.Regexp(`(?:^|//|[\s,=@(])([\w.-]+):(\d+)(?:$|[\s,/?;)])`)

// dialledPorts lists the ports of an app that variables name. Among containers, a port needs no declaration.
func (d *draft) dialledPorts(a *app) (ports []int) {
	for _, s := range d.project.Services {
		for _, v := range variablesOf(s) {
			for _, match := range hostAndPort().FindAllStringSubmatch(d.project.Settle(v.Value), -1) {
				if port := portNumber(match[2]); port != 0 && d.byHost(match[1]) == a {
					ports = append(ports, port)
				}
			}
		}
	}
	return ports
}

func portNumber(text string) int {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// chooseCommand takes an app's own command if that can run here, or else the server that its directory holds.
func (d *draft) chooseCommand(a *app, command []string) {
	context := a.from.Context
	if !filepath.IsLocal(context) || !exists(d.dir, context) {
		a.isOff = true
		a.note("It is built outside this repo. Give it run, then take the comment marks away.")
		return
	}
	if context != "." {
		a.set("dir", scalar(escape(context)))
	}
	dir := filepath.Join(d.dir, context)
	if canRun(dir, command) {
		a.command = command
		return
	}
	if len(command) > 0 {
		a.note("Not moved, as its program or its paths are not on this machine: %s", strings.Join(command, " "))
	}
	isAlone := !slices.ContainsFunc(d.apps, func(o *app) bool { return o != a && o.from.Context == context })
	if c, found := serverIn(dir, a.from.Name, isAlone); found {
		a.keys, a.env = append(a.keys, strings.Split(c.start, "\n")...), c.env
		return
	}
	a.isOff = true
	a.note("No image is built. Give it run, and build if it needs one, then take the comment marks away.")
}

// serverIn returns the Go command cmd/NAME in dir. If the app is alone in dir, the only server there will do too.
func serverIn(dir, name string, isAlone bool) (candidate, bool) {
	var found []candidate
	if above(dir, "go.mod") != "" {
		found = goCommands(dir)
	}
	if i := slices.IndexFunc(found, func(c candidate) bool { return c.dir == path.Join("cmd", name) }); i >= 0 {
		return found[i], true
	}
	if len(found) == 0 {
		found = slices.Concat(nodeApps(dir), rustApps(dir))
	}
	if len(found) != 1 || !isAlone {
		return candidate{}, false
	}
	return found[0], true
}

var containerPath = lazy.Regexp(`(^|[\s='"])/(?:[^d/]|d[^e]|de[^v])`) // any absolute path but those in /dev

// canRun reports whether a command's program is in dir or on PATH, and it names no path of a container.
func canRun(dir string, command []string) bool {
	if len(command) == 0 || slices.ContainsFunc(command[1:], containerPath().MatchString) {
		return false
	}
	program := withoutShellPath(command)[0]
	if strings.Contains(program, "/") {
		return filepath.IsLocal(program) && exists(dir, program)
	}
	_, err := exec.LookPath(program)
	return err == nil
}

// withoutShellPath turns /bin/bash into bash, which is in other places on other systems.
func withoutShellPath(command []string) []string {
	if name := path.Base(command[0]); path.IsAbs(command[0]) && (name == "sh" || name == "bash") {
		return append([]string{name}, command[1:]...)
	}
	return command
}

// moveCommands writes run and ready.
func (d *draft) moveCommands(a *app) {
	if len(a.command) > 0 {
		a.set("run", d.commandList(a, a.command))
	}
	health := a.from.Health
	url := localURL().FindStringSubmatch(d.project.Settle(strings.Join(health, " ")))
	switch {
	case len(health) == 0 || a.kind == "job":
	case url != nil:
		if url[1] == "https" {
			a.set("scheme", "https")
		}
		a.set("ready", "{http: "+scalar(cmp.Or(url[3], "/"))+"}")
	case canRun(filepath.Join(d.dir, a.from.Context), health):
		a.set("ready", "{command: "+d.commandList(a, health)+"}")
	default:
		a.note("Not moved: the health check %s", strings.Join(health, " "))
	}
}

var scriptOption = lazy.Regexp(`^-\w*c$`)

// isScript reports whether a word of a command is the script of a shell.
func isScript(command []string, i int) bool {
	return i > 0 && strings.HasSuffix(command[0], "sh") && scriptOption().MatchString(command[i-1])
}

func (d *draft) commandList(a *app, command []string) string {
	var words []string
	command = withoutShellPath(command)
	for i, word := range command {
		e := d.translate(a, compose.Variable{Name: command[max(0, i-1)], Value: word}, nil)
		if e.note != "" {
			a.note("In a command: %s.", e.note)
		}
		if isScript(command, i) {
			e.value = compose.Literal(e.value) // only the shell expands its script
		}
		words = append(words, e.value)
	}
	return flowList(words)
}
