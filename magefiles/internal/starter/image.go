package starter

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/magefiles/internal/compose"
)

// This file turns a compose service with a known image into `use`. What is known of each image is in its service's
// file in harness/services.

func (d *draft) moveService(a *app, image services.Image) {
	a.service = &image.Service
	container := a.service.Container
	a.set("use", a.service.Name)
	if image.IsVariant {
		a.note("This is plain %s. Check that it has what you use of %s.", a.service.Name, a.from.Image)
	} else if image.Version != "" {
		a.set("version", `"`+image.Version+`"`)
	}

	a.ports = []int{cmp.Or(container.Port, a.service.UsualPort)}
	settings, unused := d.imageSettings(a)
	if port := portNumber(d.project.Reveal(settings["port"].Value)); port != 0 {
		a.ports[0] = port
	}
	d.moveAccount(a, settings)
	for _, port := range a.from.Ports {
		if port.Published != 0 && (port.Target != a.ports[0] || !d.fix(a, port.Published)) {
			a.note("Not moved: the published port %d.", port.Published)
		}
	}
	d.moveSeeds(a)
	if len(unused) > 0 {
		a.note("Not moved: %s.", strings.Join(unused, ", "))
	}
}

// runsServer reports whether a container starts the server of its image, and not only a client such as psql.
func runsServer(s *compose.Service, service services.Service) bool {
	command := strings.Join(serverCommand(s), " ")
	programs := strings.Join(slices.Concat(service.Spec("").Software.Programs, service.Container.Commands), "|")
	startsServer := regexp.MustCompile(`^(-|$)|(^|[;&\n]|\bexec)\s*(\S*/)?(` + programs + `|\S*entrypoint\S*)(\s|$)`)
	return len(s.Ports) > 0 || startsServer.MatchString(command)
}

// serverCommand returns a container's command, without an sh -c around it. A script stays one word, unless it is only
// words.
func serverCommand(s *compose.Service) []string {
	switch command := slices.Concat(s.Entrypoint, s.Command); {
	case len(command) != 3 || !isScript(command, 2):
		return command
	case strings.ContainsAny(command[2], "$'\"\\;&|\n"):
		return command[2:]
	default:
		return strings.Fields(command[2])
	}
}

// variablesOf returns what a container's environment holds.
func variablesOf(s *compose.Service) (all []compose.Variable) {
	for _, f := range s.EnvFiles {
		for _, v := range f.Variables {
			all = compose.Set(all, v)
		}
	}
	for _, v := range s.Env {
		all = compose.Set(all, v)
	}
	return all
}

// imageSettings finds the database, username, password and port in a service's variables and options, and writes the
// options that its server takes as they are. unused names the rest.
func (d *draft) imageSettings(a *app) (settings map[string]compose.Variable, unused []string) {
	container := a.service.Container
	settings = map[string]compose.Variable{}
	// secret stands for a password that is in a file which is not read.
	var secret compose.Variable
	for _, f := range a.from.EnvFiles {
		if !f.Exists {
			unused = append(unused, "the env_file "+f.Name+", which is not in this repo")
			secret = compose.Variable{Name: "Any password in " + f.Name, IsPrivate: true}
		}
	}
	all := variablesOf(a.from)
	// Of two names for one setting the first wins, which puts MYSQL_PASSWORD before MYSQL_ROOT_PASSWORD.
	slices.SortFunc(all, func(a, b compose.Variable) int { return strings.Compare(a.Name, b.Name) })
	for _, v := range all {
		key := container.Settings[v.Name]
		first, isSet := settings[key]
		switch {
		case key == "" && container.Settings[strings.TrimSuffix(v.Name, "_FILE")] == "password":
			secret = compose.Variable{Name: v.Name, IsPrivate: true}
		case key == "" && v.File == "":
			unused = append(unused, v.Name)
		case key == "":
			if rest := "the other variables of " + v.File; !slices.Contains(unused, rest) {
				unused = append(unused, rest)
			}
		case v.Value == "":
		case !isSet:
			settings[key] = v
		case key == "password" && v.Value != first.Value:
			d.passwords[d.project.Settle(v.Value)] = a
			a.note("Not moved: %s. All accounts have the same password.", v.Name)
		}
	}

	var args []string
	isPortable := regexp.MustCompile(`^(` + container.Options + `)[^/$]*$`).MatchString
	ownCommand := strings.Join(a.service.Spec("").Run, " ") + " "
	for _, option := range options(serverCommand(a.from)) {
		text := strings.Join(option, " ")
		flag, value, _ := strings.Cut(strings.Replace(text, option[0]+" ", option[0]+"=", 1), "=")
		switch key := container.Settings[flag]; {
		case key != "":
			settings[key] = compose.Variable{Name: flag, Value: value}
		case container.Options != "" && isPortable(text):
			args = append(args, option...)
		case !strings.Contains(ownCommand, " "+text+" "):
			unused = append(unused, text)
		}
	}
	if len(args) > 0 {
		a.set("args", flowList(args))
	}
	if a.service.Spec("").Login != nil {
		settings["password"] = cmp.Or(settings["password"], secret)
	}
	return settings, unused
}

// options splits a server's command into flags, each with its values. It drops the server's name.
func options(command []string) (all [][]string) {
	for i, word := range command {
		switch {
		case strings.HasPrefix(word, "-"), len(all) == 0 && (i > 0 || strings.Contains(word, " ")):
			all = append(all, []string{word})
		case i > 0:
			all[len(all)-1] = append(all[len(all)-1], word)
		}
	}
	return all
}

// moveAccount writes the database, the username and the password, as far as the service takes them.
func (d *draft) moveAccount(a *app, settings map[string]compose.Variable) {
	usual, defaults := a.service.Spec(a.name), a.service.Container.Defaults
	spec, user := usual, settings["username"]
	// The name of an S3 server's account is an access key, which may be a real one.
	if a.isS3() {
		spec.Username = cmp.Or(d.project.Settle(user.Value), defaults["username"])
	} else {
		spec.Username = d.project.Reveal(user.Value)
	}
	database := cmp.Or(d.project.Reveal(settings["database"].Value),
		strings.ReplaceAll(defaults["database"], "$username", spec.Username))
	switch {
	case spec.Username == "", usual.Provision != nil && spec.Username == usual.Provision.Superuser:
	case a.isS3() && (user.IsPrivate || spec.Check() != nil):
		a.hasOtherAccount = true
		a.note("Not moved: %s, which may be a key of yours. Clients log in with $AWS_ACCESS_KEY_ID.", user.Name)
	case spec.Check() != nil:
		a.hasOtherAccount = true
		a.note("Not moved: %s, as username cannot be %q. Clients log in with $%s.",
			user.Name, spec.Username, a.variable("DSN"))
	default:
		a.set("username", scalar(spec.Username))
		if note := a.service.Container.Account; note != "" {
			a.note("%s", note)
		}
	}

	spec = usual
	if spec.Database = database; spec.Check() != nil {
		a.note("Not moved: the database %q, as the key database does not take it.", database)
	} else if database != "" {
		a.set("database", scalar(database))
	}

	spec = usual
	given := settings["password"]
	text := cmp.Or(d.project.Settle(given.Value), defaults["password"])
	switch spec.Password = new(compose.Literal(text)); {
	case given.IsPrivate, len(compose.References(text)) > 0:
		if given.Value != "" {
			d.passwords[text] = a
		}
		a.note("%s is private, and is not copied. The password is a random one, in $%s.",
			given.Name, a.variable("PASSWORD"))
	case spec.Check() == nil:
		a.password = *spec.Password
		if a.password == "" {
			a.note("No password is found for it, so it has none. Remove that line to get a random one.")
		}
		a.set("password", scalar(a.password))
	case text != "":
		d.passwords[text] = a
		a.note("Not moved: %s. The password is a random one, in $%s.", given.Name, a.variable("PASSWORD"))
	}
}

func (a *app) isS3() bool { return driversOf(*a.service) == "s3" }

// moveSeeds writes the SQL files that the image would load, in the order of their names in the container.
func (d *draft) moveSeeds(a *app) {
	seeds := map[string]string{}
	for _, m := range a.from.Mounts {
		dir := a.service.Container.Seeds
		if m.IsVolume {
			continue // it only keeps data
		}
		if dir == "" || m.Target != dir && path.Dir(m.Target) != dir {
			a.noteMount(m)
			continue
		}
		source := d.project.Path(m.Source)
		if !filepath.IsLocal(source) || !exists(d.dir, source) {
			a.note("Not moved: the seed %s, which is not in this repo.", m.Source)
			continue
		}
		files, pattern := map[string]string{m.Target: source}, source
		if m.Target == dir {
			files, pattern = map[string]string{}, path.Join(source, "*.sql")
			for _, file := range list(d.dir, source, "") {
				files[path.Join(dir, path.Base(file))] = file
			}
		}
		for _, target := range slices.Sorted(maps.Keys(files)) {
			if path.Ext(target) == ".sql" {
				seeds[m.Target] = escape(pattern)
			} else if !strings.HasPrefix(path.Base(target), ".") {
				a.note("Not moved: the seed %s, which is no SQL file. Run it in a job.", files[target])
			}
		}
	}
	var patterns []string
	for _, target := range slices.Sorted(maps.Keys(seeds)) {
		patterns = append(patterns, seeds[target])
	}
	if len(patterns) > 0 {
		a.set("seed", flowList(patterns))
	}
}
