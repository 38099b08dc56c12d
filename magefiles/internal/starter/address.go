package starter

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/magefiles/internal/compose"
)

// This file moves an app's variables. An address of a compose service becomes that of its app. A value with any other
// server's address becomes empty, since that server may be the developer's own. No value is copied from a private file.

const hostPattern = `([\w.-]+|\[[0-9a-fA-F:]+\])`

var (
	// Each form has four groups: the text before the account, the account, the host and the port.
	address = lazy.Regexp(strings.Join([]string{
		`([A-Za-z][\w+.-]*://)([^/\s?]*@)?` + hostPattern + `(:\d*)?`,                 // a URL
		`(^|[\s='"])((?:[^\s=]*@)?tcp\()` + hostPattern + `(:\d*)?`,                   // Go's MySQL driver
		`((?i:\bhost=|\bserver=)|(?:^|\s)(?:-h|--host) )()` + hostPattern + `(:\d+)?`, // keywords and flags
		`(^|[\s,=;'"@])()` + hostPattern + `(:\d+)\b`,
	}, "|"))
	portKeyword = lazy.Regexp(`(?i)(\bport=|--port )(\d+)`)
	bareHost    = lazy.Regexp(`^` + hostPattern + `$`)
	// hostName matches a variable or flag whose value is a host even if it is only a word, such as "postgres".
	hostName = lazy.Regexp(`(?i)^(.*?)(HOSTS?|HOSTNAME|ADDR|ADDRESS|SERVERS?|ENDPOINT|URL|^-h)$`)
	// secretName matches a variable whose value is a password even if it is only a word.
	secretName = lazy.Regexp(`(?i)PASS|PWD|_PW$|SECRET|AUTH`)
	// fileOrDatabase matches the URLs whose first element is no host.
	fileOrDatabase = lazy.Regexp(`(?i)^(file|sqlite\w*|unix|s3|gs)\b`)
)

const loopback = "127.0.0.1"

// givenByRun lists the variables whose values in a container would be wrong here.
var givenByRun = []string{"HOME", "PATH", "TMPDIR", "CI"}

func (d *draft) moveVariables(a *app) {
	for _, f := range a.from.EnvFiles {
		if f.Exists {
			a.files = append(a.files, f.Name)
		} else {
			a.note("Not moved: the env_file %s, which is not in this repo.", f.Name)
		}
	}
	source := *a.from
	if d.usesDotenv(a) && !slices.Contains(a.files, d.project.Dotenv.Name) {
		a.files = slices.Insert(a.files, 0, d.project.Dotenv.Name)
		source.EnvFiles = append([]compose.EnvFile{d.project.Dotenv}, source.EnvFiles...)
	}
	all := slices.DeleteFunc(variablesOf(&source), func(v compose.Variable) bool {
		isGiven := slices.Contains(givenByRun, v.Name)
		if isGiven && v.File == "" {
			a.note("Not moved: %s, which the run sets.", v.Name)
		}
		return isGiven
	})
	for i, v := range all {
		// NAME: ${NAME} is that variable of .env, which must be checked as it is there.
		if own, isSet := d.project.Dotenv.Lookup(v.Name); isSet && d.project.Settle(v.Value) == "${"+v.Name+"}" &&
			d.passwords[v.Value] == nil {
			all[i] = own
		}
	}
	var entries []entry
	for _, v := range all {
		entries = append(entries, d.translate(a, v, all))
	}
	for i, v := range all {
		entries = d.addPort(a, entries, v, entries[i], all)
	}
	for i, e := range entries {
		for _, other := range d.apps {
			// A number here would hide the stack's variable from the other values.
			if e.name == other.variable("PORT") && !other.isOff && other.kind == "" && len(e.to) == 0 {
				e.value, e.to = d.portOf(a, other, "PORT"), []*app{other}
			}
		}
		isAsInFile := i < len(all) && all[i].File != "" && e.value == all[i].Value
		if !isAsInFile && e.value != "${"+e.name+"}" {
			a.env = append(slices.DeleteFunc(a.env, func(other entry) bool { return other.name == e.name }), e)
		}
	}
}

// usesDotenv reports whether an app has a value that comes from .env and cannot be copied.
func (d *draft) usesDotenv(a *app) bool {
	texts := slices.Concat(a.command, a.from.Health)
	for _, v := range a.from.Env {
		texts = append(texts, v.Value)
	}
	return slices.ContainsFunc(compose.References(d.project.Settle(strings.Join(texts, " "))), func(name string) bool {
		_, isSet := d.project.Dotenv.Lookup(name)
		return isSet && d.passwords["${"+name+"}"] == nil
	})
}

// addPort sets DB_PORT for a DB_HOST that has become an app's host.
func (d *draft) addPort(a *app, entries []entry, v compose.Variable, host entry, all []compose.Variable) []entry {
	if host.value != loopback || len(host.to) != 1 {
		return entries
	}
	name, port := d.portBeside(v.Name, all)
	_, suffix := d.locate(a, d.project.Settle(v.Value), port)
	e := entry{name: name, value: d.portOf(a, host.to[0], suffix), to: host.to}
	// The account and the database are needed wherever the host is.
	for i, other := range entries {
		if prefix := strings.TrimSuffix(name, "PORT"); prefix != "" && strings.HasPrefix(other.name, prefix) &&
			len(other.to) == 0 && other.note == "" {
			entries[i].to = host.to
		}
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.name == name }); i >= 0 {
		entries[i] = e
	} else if name != "PORT" {
		entries = append(entries, e)
	}
	return entries
}

// portBeside returns the name of the variable that has the port for a host's variable, and its value or 0.
func (d *draft) portBeside(hostVariable string, all []compose.Variable) (string, int) {
	name := hostName().ReplaceAllString(hostVariable, "${1}PORT")
	v, _ := compose.EnvFile{Variables: all}.Lookup(name)
	return name, portNumber(d.project.Settle(v.Value))
}

// translate returns the entry for one variable of an app, which has all the others too.
func (d *draft) translate(a *app, v compose.Variable, all []compose.Variable) entry {
	t := translation{draft: d, from: a, entry: entry{name: v.Name}}
	original := d.project.Settle(v.Value)
	if to := d.passwordOwner(v.Name, original); to != nil {
		t.value = t.use(to, "PASSWORD")
		return t.entry
	}
	text := t.fillIn(original)
	whole, expanded := t, d.project.Expand(text)
	whole.to = slices.Clone(t.to)
	t.move(text, all)
	// A variable of .env may hold a part of an address. Then only the whole value shows where it leads.
	whole.move(expanded, all)
	isMissed := whole.value != expanded && d.project.Expand(whole.value) != d.project.Expand(t.value)
	if t.problem == "" && (whole.problem != "" || isMissed) {
		t, text, v.IsPrivate, v.File = whole, expanded, true, d.project.Dotenv.Name
	}

	switch {
	case t.problem != "":
		t.value, t.to, t.note = "", nil, t.problem
		if v.Value == original && !v.IsPrivate {
			t.note += "; it was " + original
		}
	case t.value == text && v.IsPrivate && v.File == "":
		t.value, t.note = "", "its value in the override file may be private, and is not copied"
	case t.value == text:
	case len(t.to) == 1 && t.to[0].service != nil && strings.Contains(text, "/") &&
		(v.IsPrivate || t.to[0].hasOtherAccount):
		t.value, t.note = t.use(t.to[0], "DSN"), "in place of another address of "+t.to[0].name+"; check its options"
	case v.IsPrivate && !onlyAddresses().MatchString(t.value):
		t.value, t.to = "", nil
		t.note = "its value in " + cmp.Or(v.File, "the override file") + " names a service, and is not copied"
	}
	return t.entry
}

var onlyAddresses = lazy.Regexp(`^((\w+://)?127\.0\.0\.1(:\$\{[\w:-]+\})?/?,?)+$`)

// passwordOwner returns the service whose password replaces the whole value of a variable, or nil.
func (d *draft) passwordOwner(name, value string) *app {
	if to := d.passwords[value]; to != nil && secretName().MatchString(name) {
		return to
	}
	for text, to := range d.passwords { // the value of a variable of .env that a service took its password from
		if text == "${"+name+"}" {
			if v, isSet := d.project.Dotenv.Lookup(name); isSet && v.Value == value {
				return to
			}
		}
	}
	return nil
}

// A translation is the making of one entry. problem says why its value cannot be kept.
type translation struct {
	*draft
	entry
	from    *app
	problem string
}

// move sets the entry's value to a text with its addresses replaced. all are the variables of the entry's app.
func (t *translation) move(text string, all []compose.Variable) {
	if hostName().MatchString(t.name) && bareHost().MatchString(text) {
		_, port := t.portBeside(t.name, all)
		t.value = t.host(text, port)
	} else {
		t.value = t.addresses(text)
	}
}

// use returns a reference to a variable that the stack gives for an app.
func (t *translation) use(to *app, suffix string) string {
	if !slices.Contains(t.to, to) {
		t.to = append(t.to, to)
	}
	return t.portOf(t.from, to, suffix)
}

// portOf puts an app into the stack of another, and returns a reference to its port or another of its variables.
func (d *draft) portOf(from, to *app, suffix string) string {
	if from.need(to); !from.reaches(to) {
		return "${" + to.variable(suffix) + ":-0}" // it needs this app, so it is not in every stack that has this app
	}
	return "${" + to.variable(suffix) + "}"
}

// fillIn replaces the references to passwords of services, and to variables that have no value.
func (t *translation) fillIn(text string) string {
	return compose.Replace(text, func(name string) string {
		if to := t.passwords["${"+name+"}"]; to != nil {
			return t.use(to, "PASSWORD")
		}
		if _, isSet := t.project.Dotenv.Lookup(name); isSet {
			return "${" + name + "}"
		}
		t.note = fmt.Sprintf("compose takes $%s from your environment; give a value, or list it in pass", name)
		return ""
	})
}

func isLocal(host string) bool {
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && ip.IsLoopback() || host == "localhost" || host == "host.docker.internal"
}

// locate returns the app at an address, with the suffix of the variable for that port, or nil. Port 0 is the main one.
func (d *draft) locate(from *app, host string, port int) (*app, string) {
	to := d.byHost(host)
	if isLocal(host) && slices.Contains(from.ports, port) {
		to = from
	} else if isLocal(host) && port != 0 {
		isThatPort := func(p compose.Port) bool { return p.Published == port }
		for _, other := range d.apps {
			if i := slices.IndexFunc(other.from.Ports, isThatPort); i >= 0 {
				to, port = other, other.from.Ports[i].Target
				break
			}
		}
	}
	switch {
	case to == nil || to.isOff && to != from || len(to.ports) == 0 || to.kind != "":
	case port == 0 || port == to.ports[0]:
		return to, "PORT"
	case slices.Contains(to.ports, port):
		return to, "PORT_" + strconv.Itoa(port)
	}
	return nil, ""
}

// isServer reports whether a word that is no app's host names a machine.
func (t *translation) isServer(host string) bool {
	return host != "0.0.0.0" && host != "[::]" &&
		(t.byHost(host) != nil || isLocal(host) || strings.ContainsAny(host, ".:"))
}

func (t *translation) refuse(host string) {
	t.problem = "it named a server outside this file"
	if to := t.byHost(host); to != nil && to.isOff {
		t.problem = to.name + " is not moved"
	} else if to != nil {
		t.problem = "that port of " + to.name + " is not moved"
	}
}

// host returns what replaces a host whose port is given elsewhere, or with 0 left to the client.
func (t *translation) host(host string, port int) string {
	to, _ := t.locate(t.from, host, port)
	switch {
	case to == t.from && isLocal(host), to == nil && isLocal(host) && port == 0 && host != "host.docker.internal":
		return host // where it listens
	case to == nil && t.isServer(host):
		t.refuse(host)
	case to != nil:
		if t.use(to, "PORT"); port == 0 && !t.fix(to, to.ports[0]) {
			t.note = fmt.Sprintf("the port is $%s, and not %d", to.variable("PORT"), to.ports[0])
		}
		return loopback
	}
	return host
}

// addresses replaces each address in a text.
func (t *translation) addresses(text string) string {
	keywordPort, newPort := 0, ""
	if match := portKeyword().FindStringSubmatch(text); match != nil {
		keywordPort = portNumber(match[2])
	}
	var out strings.Builder
	done := 0
	for _, at := range address().FindAllStringSubmatchIndex(text, -1) {
		form := 0
		for at[2+8*form] < 0 {
			form++
		}
		group := func(i int) string { return text[max(0, at[8*form+2*i]):max(0, at[8*form+2*i+1])] }
		before, account, host, port := group(1), group(2), group(3), portNumber(strings.TrimPrefix(group(4), ":"))
		const isURL, isKeyword = 0, 2
		replacement := text[at[0]:at[1]]
		if form == isKeyword && port == 0 {
			if replacement = before + t.host(host, keywordPort); keywordPort != 0 {
				if to, suffix := t.locate(t.from, host, keywordPort); to != nil {
					newPort = t.use(to, suffix)
				}
			}
		} else if to, suffix := t.locate(t.from, host, cmp.Or(port, t.usualPort(before, host))); to != nil {
			replacement = before + t.account(account, to) + loopback + ":" + t.use(to, suffix)
		} else if form == isURL && t.isLink(before, account, host, port) {
			continue
		} else if form == isURL || t.isServer(host) {
			t.refuse(host)
		}
		out.WriteString(text[done:at[0]] + replacement)
		done = at[1]
	}
	out.WriteString(text[done:])
	if newPort == "" {
		return out.String()
	}
	return portKeyword().ReplaceAllString(out.String(), "${1}"+escape(newPort))
}

// usualPort returns the port of a URL on this machine that gives none, if its scheme is that of a service.
func (t *translation) usualPort(scheme, host string) int {
	for _, a := range t.apps {
		if a.service != nil && isLocal(host) && strings.HasPrefix(scheme, a.service.Name) {
			return a.service.UsualPort
		}
	}
	return 0
}

// isLink reports whether a URL is a file, a place to listen or a page of a public site, and so no server to move.
func (t *translation) isLink(scheme, account, host string, port int) bool {
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return fileOrDatabase().MatchString(scheme) || host == "0.0.0.0" ||
		strings.HasPrefix(scheme, "http") && account == "" && port == 0 && err != nil &&
			strings.Contains(host, ".") && t.byHost(host) == nil && !isLocal(host)
}

// account replaces the password in "user:password@" if the service has another.
func (t *translation) account(account string, to *app) string {
	end := strings.LastIndex(account, "@")
	user, password, hasPassword := strings.Cut(account[:max(0, end)], ":")
	decoded, _ := url.PathUnescape(password) // a malformed one is compared as it is written
	if !hasPassword || t.passwords[password] != to && t.passwords[decoded] != to {
		return account
	}
	if password = t.use(to, "PASSWORD"); to.password != "" && !strings.HasSuffix(account, "(") {
		password = escape(strings.TrimPrefix(url.UserPassword("", to.password).String(), ":"))
	}
	return user + ":" + password + account[end:]
}
