package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/display"
	"github.com/scratchkit/scratchkit/harness/internal/stack/password"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Unknown stands for a value that only a run has. No file has this path.
const Unknown = "\x00"

// Info describes an app that has a root and ports. The control socket sends it as JSON.
type Info struct {
	Name     string            `json:"name"`
	BaseURL  string            `json:"baseURL"`
	Root     string            `json:"root"`
	Ports    map[string]int    `json:"ports"`
	Homes    map[string]string `json:"homes"`
	Control  string            `json:"control"`
	Log      string            `json:"log"`
	DSN      string            `json:"dsn,omitempty"`
	Password string            `json:"password,omitempty"`
	// NoHTTP is set for a service that speaks no HTTP. Its BaseURL is its DSN without the password.
	NoHTTP bool `json:"noHTTP,omitempty"`
	// Fixed maps each fixed port to the port in Ports that stands for it. Ports, BaseURL and DSN always hold leased
	// ports, which any process of the machine can dial.
	Fixed map[int]int `json:"fixed,omitempty"`
	// Clients holds the values of Login.Clients.
	Clients map[string]string `json:"clients,omitempty"`
	Group   bool              `json:"group,omitempty"`
	// Halted is set while the app is stopped on request.
	Halted bool `json:"stopped,omitempty"`
	// AddressNames are the variables of the app's env that hold an address, such as DATABASE_URL.
	AddressNames []string `json:"addressNames,omitempty"`
	// NeedNames is what [App.NeedNames] returns.
	NeedNames []string `json:"needNames,omitempty"`
	// Tag marks the processes of the root, and OwnEnv holds the values of the app's env. Suites need both.
	Tag    uint64            `json:"tag,string,omitempty"`
	OwnEnv map[string]string `json:"ownEnv,omitempty"`
	// InHome is [Software.InHome]. Suites need it too, as the PATH in OwnEnv leads them to the install's clients.
	InHome []string `json:"inHome,omitempty"`
	// Display holds the variables that lead to the app's display, if it has one.
	Display map[string]string `json:"display,omitempty"`

	// ExpectedURL is what BaseURL was before the app answered. Hold is the root's lock.
	// Only the process that runs the app has these.
	ExpectedURL string   `json:"-"`
	Hold        *os.File `json:"-"`
}

// BuildDir is the directory that holds the app's copy of its build's output.
func (i Info) BuildDir() string { return filepath.Join(i.Root, root.Private, "build") }

// Addresses returns the variables through which the rest of a stack finds the app.
func (i Info) Addresses() environ.Vars {
	name := environ.Name(i.Name)
	vars := portVariables(name+"_PORT", i.Ports)
	vars[name+"_ROOT"] = i.Root
	if _, isServer := i.Ports[MainPort]; isServer {
		vars[name+"_URL"] = i.url()
	}
	if i.DSN != "" {
		vars[name+"_DSN"] = i.DSN
	}
	if i.Password != "" {
		vars[name+"_PASSWORD"] = i.Password
	}
	return vars
}

// url is what a client of the server needs, so unlike BaseURL it may hold a password.
func (i Info) url() string {
	if i.NoHTTP {
		return i.DSN
	}
	return i.BaseURL
}

// portVariables names the main port by the prefix alone, and each other one by the prefix and its key.
func portVariables(prefix string, ports map[string]int) environ.Vars {
	vars := environ.Vars{}
	for key, port := range ports {
		vars[portVariable(prefix, key)] = strconv.Itoa(port)
	}
	return vars
}

func portVariable(prefix, key string) string {
	if key == MainPort {
		return prefix
	}
	return prefix + "_" + environ.Name(key)
}

// URL is the app's URL at an address such as 127.0.0.1:15100.
func (a *App) URL(address string) string { return a.Scheme + "://" + address }

// Describe returns what follows from an app's root and ports. An error is one of its dsn.
func (a *App) Describe(rootPath string, ports map[string]int) (info Info, err error) {
	info = Info{Name: a.Name, Root: rootPath, Ports: ports, Group: a.Kind == Group, AddressNames: a.addressNames()}
	info.Fixed, info.InHome = map[int]int{}, a.Software.InHome
	for _, port := range a.Ports {
		if port.Fixed != 0 {
			info.Fixed[port.Fixed] = ports[port.Key]
		}
	}
	if a.Kind == Server {
		info.ExpectedURL = a.URL("127.0.0.1:" + strconv.Itoa(ports[MainPort]))
		info.BaseURL = info.ExpectedURL
	}
	if a.Login != nil {
		info.Password, info.Clients = "unknown", map[string]string{} // until a run has chosen one
		if a.Password != nil {
			info.Password = *a.Password
		}
		lookup := a.EarlyLookup(info)
		for name, text := range a.Login.Clients {
			info.Clients[name], _ = expand.Word(text, lookup) // the tests of package services expand each
		}
	}
	info.DSN, err = a.expandDSN(info)
	if info.NoHTTP = a.Kind == Server && a.Software.NoHTTP && a.DSN != ""; info.NoHTTP {
		info.ExpectedURL = a.dsnWithoutPassword(info)
		info.BaseURL = info.ExpectedURL
	}
	return info, err
}

// dsnWithoutPassword expands the DSN with an empty password, because a DSN may have the password in any place.
func (a *App) dsnWithoutPassword(info Info) string {
	info.Password = ""
	dsn, _ := a.expandDSN(info) // it fails only if it does with the password
	return userAndPassword().ReplaceAllString(dsn, "$1@")
}

// userAndPassword matches the start of a URL, or of a DSN of Go's MySQL driver, that has a password.
var userAndPassword = lazy.Regexp(`^((?:[\w+]+://)?[^:/@]*):[^/@]*@`)

// addressVariable matches the variables that hold a port or a root of a stack.
var addressVariable = lazy.Regexp(`(^|_)(PORT(_\w+)?|URL|DSN|ROOT)$`)

// addressNames returns the variables of env whose values are made from an address. It leaves out those that extend
// their own value, as PATH may, and those that place the home and the temporary directory.
func (a *App) addressNames() (names []string) {
	for name := range a.OwnEnv(expand.AnyName) {
		var used []string
		_, _ = expand.Word(a.Env[name], func(variable string) (string, bool) { // compile reports an error
			used = append(used, variable)
			return Unknown, true
		})
		if slices.ContainsFunc(used, addressVariable().MatchString) && !slices.Contains(used, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Outline describes an app that has not started. It serves where only the names of variables matter.
func (a *App) Outline() Info {
	ports := map[string]int{}
	for _, port := range a.Ports {
		ports[port.Key] = 0
	}
	info, _ := a.Describe(Unknown, ports) // compile reports a bad dsn
	info.DSN, info.Control, info.Homes = a.DSN, Unknown, map[string]string{}
	for _, home := range a.Homes {
		info.Homes[home.Name] = Unknown
	}
	if a.Display {
		info.Display = new(display.Display).Variables()
	}
	return info
}

// EarlyLookup finds the variables that are known before the app has an environment: its root, ports and password.
func (a *App) EarlyLookup(info Info) expand.Lookup {
	vars := portVariables("PORT", info.Ports)
	vars["SCRATCH_ROOT"] = info.Root
	if a.Login != nil {
		maps.Copy(vars, password.Forms(info.Password))
	}
	if database := cmp.Or(a.Database, a.Provision.Database); database != "" {
		vars["DATABASE"] = database
	}
	if username := cmp.Or(a.Username, a.Provision.Superuser); username != "" {
		vars["USERNAME"] = username
	}
	return vars.Lookup
}

// HasOwnAccount reports whether the spec names another account than the service's usual one.
func (a *App) HasOwnAccount() bool { return a.Username != "" && a.Username != a.Provision.Superuser }

func (a *App) expandDSN(info Info) (dsn string, err error) {
	if dsn = a.DSN; dsn == "" {
		return "", nil
	}
	if a.HasPassword() && a.Login.User != "" {
		user, query := a.Login.User, a.Login.Query
		if a.HasOwnAccount() {
			user, query = a.Username, cmp.Or(a.Provision.Query, query)
		}
		dsn = strings.NewReplacer("$USERNAME", user, "${USERNAME}", user).Replace(dsn)
		if dsn, err = password.AddToDSN(dsn, user, query); err != nil {
			return "", err
		}
	}
	dsn, err = expand.Word(dsn, a.EarlyLookup(info))
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		unknown.Advice = "use only the app's own ports, $SCRATCH_ROOT and a service's $PASSWORD here"
	}
	return dsn, err
}

// Addresses holds the variables that all apps of a stack give each other.
type Addresses struct {
	apps map[string]Info
	vars environ.Vars
	// unset has the names that must have no value, not even the caller's, as when two apps give one, or when
	// an app sets one to an address for itself.
	unset map[string]bool
}

// NewAddresses takes the descriptions of all apps of a stack.
func NewAddresses(apps []Info) Addresses {
	s := Addresses{apps: map[string]Info{}, vars: environ.Vars{}, unset: map[string]bool{}}
	addresses, clients := map[string][]string{}, map[string][]string{}
	for _, info := range apps {
		s.apps[info.Name] = info
		for name, value := range info.Addresses() {
			addresses[name] = append(addresses[name], value)
		}
		for name, value := range info.Clients {
			clients[name] = append(clients[name], value)
		}
	}
	for name, values := range clients {
		if addresses[name] == nil {
			addresses[name], s.unset[name] = values, values[0] == ""
		}
	}
	for name, values := range addresses {
		if s.unset[name] = s.unset[name] || len(values) > 1; !s.unset[name] {
			s.vars[name] = values[0]
		}
	}
	for _, info := range apps {
		for _, name := range info.AddressNames {
			_, isGiven := s.vars[name]
			s.unset[name] = !isGiven
		}
	}
	return s
}

// Outlines returns the addresses of a stack that has not started.
func Outlines(apps []*App) Addresses {
	infos := make([]Info, len(apps))
	for i, a := range apps {
		infos[i] = a.Outline()
	}
	return NewAddresses(infos)
}

// Lookup finds a variable in own, and else among the stack's. Unlike AddTo, its cost does not grow with the stack.
func (s Addresses) Lookup(own environ.Vars) expand.Lookup {
	return func(name string) (string, bool) {
		if value, ok := own.Lookup(name); ok {
			return value, true
		}
		return s.vars.Lookup(name)
	}
}

// AddTo adds the stack's variables to own, which keeps those that it has, and returns it.
func (s Addresses) AddTo(own environ.Vars) environ.Vars {
	for name, value := range s.vars {
		if _, taken := own[name]; !taken {
			own[name] = value
		}
	}
	return own
}

// suiteVariable matches the names through which a suite finds its own app.
var suiteVariable = lazy.Regexp(
	`^(SCRATCH_(URL|DSN|PORT|PORT_\w+|ROOT|CONTROL|SHELL_CONTROL)|PLAYWRIGHT_TEST_BASE_URL)$`)

// Hides reports whether a variable of the caller's must not reach a build or a suite even if the stack does not
// replace it. It may lead to another stack, as after `scratch env`.
func (s Addresses) Hides(name string) bool { return s.unset[name] || suiteVariable().MatchString(name) }

// Hidden lists the names that [Addresses.Hides] reports, for a client that has an environment of its own. It leaves
// out those that begin with SCRATCH_PORT_, which cannot be listed.
func (s Addresses) Hidden() []string {
	names := []string{"SCRATCH_URL", "SCRATCH_DSN", "SCRATCH_PORT", "SCRATCH_SHELL_CONTROL", "PLAYWRIGHT_TEST_BASE_URL"}
	for name, unset := range s.unset {
		if unset {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// PortsAndRoots returns the parts of the addresses that differ between runs.
func (s Addresses) PortsAndRoots() map[string]string {
	values := map[string]string{}
	for name, info := range s.apps {
		values[name] = filepath.Base(info.Root)
		for key, port := range info.Ports {
			values[name+" "+key] = strconv.Itoa(port)
		}
	}
	return values
}

// variables gathers what the harness sets, and an error for any two settings that give the same name.
type variables struct {
	vars   environ.Vars
	owners map[string]string
	errs   keyerr.List
}

func newVariables() *variables { return &variables{vars: environ.Vars{}, owners: map[string]string{}} }

func (v *variables) set(name, value, owner string, key ...string) {
	if other, taken := v.owners[name]; taken {
		v.errs.Add(fmt.Errorf("%s and %s both give the variable %s; rename one", other, owner, name), key...)
	}
	v.vars[name], v.owners[name] = value, owner
}

// setNeeds sets the variables of the direct needs. Unlike those of the rest of the stack, they must not clash.
func (v *variables) setNeeds(a *App, stack Addresses) {
	for i, need := range a.Needs {
		known, addresses := len(v.errs), stack.apps[need.Name].Addresses()
		for _, name := range slices.Sorted(maps.Keys(addresses)) {
			v.set(name, addresses[name], fmt.Sprintf("app %q", need.Name), "needs", strconv.Itoa(i))
		}
		v.errs = v.errs[:min(len(v.errs), known+1)] // report one clash for each app
	}
}

// HomeVariable names the variable that tells the app where one of its homes is.
func (a *App) HomeVariable(name string) string { return a.Prefix + "_" + environ.Name(name) + "_DIR" }

// Variables returns what the harness adds to the app's scratch environment, apart from [Addresses.AddTo].
// The error names the settings that give the same variable.
func (a *App) Variables(self Info, stack Addresses, repo string) (environ.Vars, error) {
	const harness = "the harness"
	v := newVariables()
	v.set("SCRATCH_ROOT", self.Root, harness)
	v.set("SCRATCH_BUILD", self.BuildDir(), harness)
	v.set("SCRATCH_REPO", repo, harness)
	if a.Prefix != "SCRATCH" {
		v.set(a.Prefix+"_ROOT", self.Root, "the prefix", "prefix")
	}
	named := 0
	for _, port := range a.Ports {
		name, value := portVariable("PORT", port.Key), strconv.Itoa(self.Ports[port.Key])
		if port.Key == MainPort {
			v.set(name, value, harness)
			continue
		}
		v.set(name, value, fmt.Sprintf("port %q", port.Key), "ports", strconv.Itoa(named))
		named++
	}
	for _, home := range a.Homes {
		v.set(a.HomeVariable(home.Name), self.Homes[home.Name], fmt.Sprintf("home %q", home.Name), "homes", home.Name)
	}
	if a.Display {
		maps.Copy(v.vars, self.Display)
		maps.Copy(v.vars, display.Settings())
	}
	v.setNeeds(a, stack)
	return v.vars, v.errs.Err()
}

// SuiteVariables returns what leads a suite, or any other client, to the app: the stack's addresses and the app's env.
func (a *App) SuiteVariables(self Info, stack Addresses, repo string) environ.Vars {
	v := newVariables()
	v.setNeeds(a, stack)
	vars := v.vars
	maps.Copy(vars, portVariables("SCRATCH_PORT", self.Ports))
	maps.Copy(vars, environ.Vars{
		"SCRATCH_ROOT": self.Root, "SCRATCH_CONTROL": self.Control,
		"SCRATCH_REPO": repo, "SCRATCH_BUILD": self.BuildDir(),
	})
	if a.Kind == Server {
		vars["SCRATCH_URL"], vars["PLAYWRIGHT_TEST_BASE_URL"] = self.url(), self.BaseURL
	}
	if a.DSN != "" {
		vars["SCRATCH_DSN"] = self.DSN
	}
	maps.Copy(vars, self.Display)
	maps.Copy(stack.AddTo(vars), self.OwnEnv)
	return vars
}

// OwnEnv returns the values that lookup has for the app's env, which its build and its suites get too. It leaves out
// the variables that place the home and the temporary directory, because those commands have their own.
func (a *App) OwnEnv(lookup expand.Lookup) environ.Vars {
	layout, own := environ.Layout("/"+Unknown+"/home", Unknown, new(user.User)), environ.Vars{}
	for name := range a.Env {
		if name = environ.Key(name); !strings.Contains(layout[name], Unknown) {
			own[name], _ = lookup(name)
		}
	}
	return own
}

// PassWithout returns the entries of pass that the run does not set itself.
func (a Access) PassWithout(given expand.Lookup) []string {
	return slices.DeleteFunc(slices.Clone(a.Pass), func(name string) bool {
		_, isGiven := given(name)
		return isGiven
	})
}
