// Package compose reads the parts of a compose file that have a meaning in scratch.yaml.
//
// It never reads the caller's environment. Its strings have the syntax of the key `env`: $$ is a dollar, and ${NAME}
// is a variable that is unset or whose value is in .env. So a secret of .env gets into a string only through
// [Project.Reveal] and [Project.Expand].
//
// It may import internal, and the packages dotenv and words.
package compose

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// Project is a compose file with its override file.
type Project struct {
	// Files are the names of those two, relative to the repo like every path in a project. It is empty if the repo
	// has no compose file.
	Files    []string
	Services []*Service
	// Unread lists the top-level keys that may hold more services.
	Unread []string
	// Dotenv holds the variables that the file's own are taken from.
	Dotenv EnvFile

	dir      string // the repo
	base     string // the directory of the compose file
	revealed map[string]bool
	err      error // the first mistake in the files
}

// Service is one entry of `services`.
type Service struct {
	Name string
	// Hosts are all the names by which other services reach it.
	Hosts []string
	Image string
	// Context is the directory from which its image is built, or "". WorkingDir is in the container.
	Context, WorkingDir string
	Entrypoint, Command []string
	// Health is the command of its health check.
	Health   []string
	Ports    []Port
	Env      []Variable
	EnvFiles []EnvFile
	Needs    []Need
	Mounts   []Mount
	// IsOptional is set for a service that starts only with a profile.
	IsOptional bool
	// Unread names the keys and values that no field holds.
	Unread []string
}

// Port is a TCP port of a container. Published is 0 if the host has no fixed port for it.
type Port struct{ Published, Target int }

// Need is an entry of `depends_on`.
type Need struct {
	Name       string
	MustFinish bool
}

// Mount is a volume, or a file or directory of the host, in a container.
type Mount struct {
	Source, Target string
	// IsVolume is set if Source is no path, but the name of a volume or "".
	IsVolume bool
}

// A setting is one file's value for a key of a service.
type setting struct {
	file string
	yamltree.Pair
}

// Load reads a compose file of the repo in dir. With "" for its name, Load finds the files as compose does.
func Load(dir, name string) (*Project, error) {
	p := &Project{dir: dir, base: path.Dir(name), Files: []string{name}, revealed: map[string]bool{}}
	if name == "" {
		p.Files = p.usualFiles()
	}
	if len(p.Files) == 0 {
		return p, nil
	}
	p.Dotenv = p.envFile(p.Path(".env"))

	settings := map[string][]setting{}
	for _, file := range p.Files {
		top, err := yamltree.Load(filepath.Join(dir, file))
		if err != nil {
			return nil, err
		}
		for _, section := range p.pairs(file, top) {
			if !isKnownSection(section.Key) {
				p.Unread = append(p.Unread, section.Key)
			}
		}
		for _, service := range p.pairs(file, field(top, "services")) {
			if _, isKnown := settings[service.Key]; !isKnown {
				settings[service.Key] = nil
				p.Services = append(p.Services, &Service{Name: service.Key, Hosts: []string{service.Key}})
			}
			for _, pair := range p.pairs(file, service.Value) {
				p.interpolateAll(file, pair.Value)
				settings[service.Key] = override(settings[service.Key], setting{file, pair})
			}
		}
	}
	for _, s := range p.Services {
		for _, one := range withBase(settings, s.Name, nil) {
			p.read(s, one)
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return p, nil
}

// usualFiles returns the first of the usual names that the repo has, and its override file.
func (p *Project) usualFiles() (files []string) {
	names := []string{"compose%s.yaml", "compose%s.yml", "docker-compose%s.yml", "docker-compose%s.yaml"}
	for _, suffix := range []string{"", ".override"} {
		i := slices.IndexFunc(names, func(name string) bool { return p.has(fmt.Sprintf(name, suffix)) })
		if i < 0 {
			break
		}
		files = append(files, fmt.Sprintf(names[i], suffix))
	}
	return files
}

// Path returns where a path of the compose file is in the repo. The result is not local if the path is outside.
func (p *Project) Path(text string) string {
	name := p.Reveal(strings.Replace(text, "${PWD}", ".", 1))
	if path.IsAbs(name) || strings.HasPrefix(name, "~") || strings.Contains(name, "://") {
		return path.Join("/", name)
	}
	return path.Join(p.base, name)
}

func isKnownSection(key string) bool {
	return strings.HasPrefix(key, "x-") ||
		slices.Contains([]string{"services", "version", "name", "volumes", "networks", "secrets", "configs"}, key)
}

func (p *Project) has(name string) bool {
	info, err := os.Stat(filepath.Join(p.dir, name))
	return err == nil && !info.IsDir() // .env is also a usual name for a Python environment
}

// override adds a setting, which [Project.read] merges with the earlier ones unless its tag says otherwise.
func override(earlier []setting, next setting) []setting {
	if tag := next.Value.Tag; tag == "!reset" || tag == "!override" {
		earlier = slices.DeleteFunc(earlier, func(s setting) bool { return s.Key == next.Key })
	}
	if next.Value.Tag == "!reset" {
		return earlier
	}
	return append(earlier, next)
}

// withBase returns the settings of a service, after those of the service of the same file that it extends.
func withBase(all map[string][]setting, name string, below []string) (settings []setting) {
	for _, s := range all[name] {
		base := cmp.Or(s.Value.Value, field(s.Value, "service").Value)
		if s.Key == "extends" && field(s.Value, "file").Value == "" && all[base] != nil &&
			!slices.Contains(below, base) {
			settings = append(withBase(all, base, append(below, name)), settings...)
		} else {
			settings = override(settings, s)
		}
	}
	return settings
}

func (p *Project) read(s *Service, one setting) {
	n := one.Value
	if n.Kind == yamltree.Null {
		return
	}
	switch one.Key {
	case "image":
		s.Image = n.Value
	case "build":
		if context := n.Value + field(n, "context").Value; context != "" || s.Context == "" {
			s.Context = p.Path(context)
		}
		for _, pair := range n.Pairs {
			if pair.Key != "context" {
				s.skip("build." + pair.Key)
			}
		}
	case "working_dir":
		s.WorkingDir = path.Clean(p.Reveal(n.Value))
	case "entrypoint":
		s.Entrypoint = p.command(one.file, n)
	case "command":
		s.Command = p.command(one.file, n)
	case "healthcheck":
		s.readHealth(n)
	case "ports", "expose":
		for _, item := range items(n) {
			p.readPort(s, item)
		}
	case "environment":
		p.readEnvironment(s, one.file, n)
	case "env_file":
		for _, item := range items(n) {
			s.EnvFiles = append(s.EnvFiles, p.envFile(p.Path(item.Value+field(item, "path").Value)))
		}
	case "depends_on", "links":
		p.readNeeds(s, n)
	case "volumes":
		for _, item := range items(n) {
			s.readMount(item)
		}
	case "container_name", "hostname":
		s.Hosts = append(s.Hosts, p.Reveal(n.Value))
	case "networks":
		for _, network := range n.Pairs {
			s.Hosts = append(s.Hosts, values(field(network.Value, "aliases"))...)
		}
	case "profiles":
		s.IsOptional = len(n.Items) > 0
	case "restart", "tmpfs": // a run restarts nothing, and keeps no data
	default:
		s.skip(one.Key)
	}
}

func (s *Service) skip(what string) {
	if !strings.HasPrefix(what, "x-") && !slices.Contains(s.Unread, what) {
		s.Unread = append(s.Unread, what)
	}
}

func (p *Project) command(file string, n *yamltree.Node) []string {
	if n.Kind != yamltree.Scalar {
		return values(n)
	}
	list, err := words.Arguments(n.Value)
	if err != nil {
		p.fail(file, n, "%v", err)
	}
	return list
}

func (s *Service) readHealth(n *yamltree.Node) {
	switch test := values(field(n, "test")); {
	case field(n, "disable").Value == "true", slices.Equal(test, []string{"NONE"}):
		s.Health = nil
	case len(test) == 1:
		s.Health = []string{"sh", "-c", test[0]}
	case len(test) > 1 && test[0] == "CMD-SHELL":
		s.Health = []string{"sh", "-c", strings.Join(test[1:], " ")}
	case len(test) > 1:
		s.Health = test[1:]
	}
}

// readPort reads [[ADDRESS:]PUBLISHED:]TARGET[/PROTOCOL], or a map.
func (p *Project) readPort(s *Service, n *yamltree.Node) {
	text := n.Value
	if n.Kind == yamltree.Map {
		text = field(n, "published").Value + ":" + field(n, "target").Value + "/" + field(n, "protocol").Value
	}
	mapping, protocol, _ := strings.Cut(p.Reveal(text), "/")
	parts := strings.Split(":"+mapping, ":")
	target, err := strconv.ParseUint(strings.TrimSpace(parts[len(parts)-1]), 10, 16)
	if err != nil || target == 0 || cmp.Or(protocol, "tcp") != "tcp" {
		s.skip("the port " + text)
		return
	}
	published, err := strconv.ParseUint(strings.TrimSpace(parts[len(parts)-2]), 10, 16)
	if err != nil {
		published = 0 // none, or a range to choose from
	}
	if port := (Port{int(published), int(target)}); !slices.Contains(s.Ports, port) {
		s.Ports = append(s.Ports, port)
	}
}

func (p *Project) readEnvironment(s *Service, file string, n *yamltree.Node) {
	set := func(name, value string, hasValue bool) {
		if !hasValue {
			value = "${" + name + "}"
		}
		isPrivate := file != p.Files[0] && !noSecret().MatchString(value)
		s.Env = Set(s.Env, Variable{Name: name, Value: value, IsPrivate: isPrivate})
	}
	if n.Kind != yamltree.List {
		for _, pair := range p.pairs(file, n) {
			if pair.Value.Tag == "!reset" {
				s.Env = slices.DeleteFunc(s.Env, func(v Variable) bool { return v.Name == pair.Key })
			} else {
				set(pair.Key, pair.Value.Value, pair.Value.Kind != yamltree.Null)
			}
		}
	}
	for _, item := range n.Items {
		if name, _, _ := strings.Cut(item.Value, "="); item.Kind != yamltree.Scalar || strings.Contains(name, " ") {
			p.fail(file, item, "want NAME=value, with no space before the =")
		}
		set(strings.Cut(item.Value, "="))
	}
}

func (p *Project) readNeeds(s *Service, n *yamltree.Node) {
	for _, link := range values(n) {
		name, alias, hasAlias := strings.Cut(link, ":")
		s.Needs = append(s.Needs, Need{Name: name})
		if i := slices.IndexFunc(p.Services, func(s *Service) bool { return s.Name == name }); i >= 0 && hasAlias {
			p.Services[i].Hosts = append(p.Services[i].Hosts, alias)
		}
	}
	for _, pair := range n.Pairs {
		s.Needs = append(s.Needs,
			Need{pair.Key, field(pair.Value, "condition").Value == "service_completed_successfully"})
	}
}

func (s *Service) readMount(n *yamltree.Node) {
	m := Mount{Source: field(n, "source").Value, Target: n.Value + field(n, "target").Value}
	if parts := strings.Split(n.Value, ":"); len(parts) > 1 {
		m = Mount{Source: parts[0], Target: parts[1]}
	}
	m.Target = path.Clean(m.Target)
	m.IsVolume = !strings.ContainsAny(m.Source, "/~$") && !strings.HasPrefix(m.Source, ".") &&
		field(n, "type").Value != "bind"
	s.Mounts = append(slices.DeleteFunc(s.Mounts, func(other Mount) bool { return other.Target == m.Target }), m)
}

func (p *Project) fail(file string, n *yamltree.Node, format string, args ...any) {
	if p.err == nil {
		p.err = &yamltree.Error{File: filepath.Join(p.dir, file), Line: n.Line, Msg: fmt.Sprintf(format, args...)}
	}
}

func (p *Project) pairs(file string, n *yamltree.Node) []yamltree.Pair {
	if n.Kind != yamltree.Map && n.Kind != yamltree.Null {
		p.fail(file, n, "want a map; each key needs a colon and a space after it")
	}
	return n.Pairs
}

// field returns the value of a key, which is null if n is no map or lacks the key.
func field(n *yamltree.Node, key string) *yamltree.Node {
	for _, pair := range n.Pairs {
		if pair.Key == key {
			return pair.Value
		}
	}
	return new(yamltree.Node)
}

// items takes a single value for a list of one.
func items(n *yamltree.Node) []*yamltree.Node {
	if n.Kind == yamltree.Scalar {
		return []*yamltree.Node{n}
	}
	return n.Items
}

func values(n *yamltree.Node) (list []string) {
	for _, item := range items(n) {
		list = append(list, item.Value)
	}
	return list
}
