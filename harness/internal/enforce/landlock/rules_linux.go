package landlock

import (
	"debug/elf"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// scope says what Landlock is to refuse besides writes.
type scope struct {
	// signals covers signals to outside processes. That includes signal 0, with which programs ask whether a
	// process exists, so it is only for when nothing else guards signals.
	signals bool
	// everything covers reads, programs and TCP ports.
	everything bool
}

// rulesFor turns a policy into Landlock rules.
func rulesFor(c backend.Config, s scope) (*ruleset, error) {
	p, alone := c.Policy, s.everything
	strict := p.Test && !p.EnforcesStandard()
	want := handled{files: rightsWrite}
	if s.signals && len(p.Grant.Signal) == 0 {
		want.scopes = unix.LANDLOCK_SCOPE_SIGNAL
	}
	bind, anyBind := rulePorts(p.Grant.Bind)
	dial, anyDial := rulePorts(p.Grant.Connect)
	if alone {
		want.files |= rightsRead
		if strict && !slices.ContainsFunc(p.Programs, func(r decision.Rule) bool { return r.AnyChildren }) {
			want.files |= rightRun
		}
		leased := p.Lease || len(p.LeasedTests) > 0 || p.EnforcesStandard()
		if !leased && !anyBind {
			want.net |= unix.LANDLOCK_ACCESS_NET_BIND_TCP
		}
		if p.Test && !leased && !anyDial {
			want.net |= unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
		}
	}
	r, err := newRuleset(c.Status.LandlockABI, want)
	if err != nil {
		return nil, err
	}
	r.backstop = !alone && !s.signals
	r.grant(rightsRead|rightsWrite, syspaths.Shm, "/proc")
	r.grant(rightsRead|rightsWrite, slices.Concat(p.Own, syspaths.Devices, c.StdioPaths())...)
	if !alone {
		r.grant(rightsWrite, backstopDirs(p)...)
		return r, nil
	}
	r.closed = p.Homes
	r.grantWrites(p)
	r.grantReads(p)
	r.grant(rightRun, runnable(p)...)
	if !p.Test {
		bind = slices.Concat(bind, p.Ports, []int{0})
	}
	r.grantPorts(unix.LANDLOCK_ACCESS_NET_BIND_TCP, bind)
	r.grantPorts(unix.LANDLOCK_ACCESS_NET_CONNECT_TCP, dial)
	return r, nil
}

// grantWrites is used when Landlock is the only guard. Landlock cannot tell a new file from an old one, so the checkout
// stays read-only.
func (r *ruleset) grantWrites(p *decision.Policy) {
	for _, path := range p.Grant.Write {
		if fspath.IsGlob(path) {
			r.grant(rightsRead|rightsWrite, fspath.Expand(path)...)
		} else {
			r.grant(rightsRead|rightsWrite, writable(path, p))
		}
	}
	for _, path := range toolchainWrites(p) {
		r.grant(rightsRead|rightsWrite, writable(fspath.FixedPart(path), p))
	}
}

func toolchainWrites(p *decision.Policy) (paths []string) {
	if p.EnforcesStandard() {
		for _, t := range p.Wider.Toolchains {
			paths = append(paths, t.Write...)
		}
	}
	return paths
}

// writable returns a path if it exists, and else the directory that must be granted so that it can be created. It never
// gives more of the real home than the checkout.
func writable(path string, p *decision.Policy) string {
	dir := fspath.Nearest(filepath.Dir(path))
	if fspath.Exists(path) || fspath.WithinAny(dir, p.Homes) && !fspath.WithinAny(dir, p.Sources) {
		return path
	}
	return dir
}

func (r *ruleset) grantReads(p *decision.Policy) {
	if p.Test && !p.EnforcesStandard() {
		r.grant(rightsRead, syspaths.Trees...)
		for _, pattern := range syspaths.Settings {
			files, _ := filepath.Glob("/etc/" + pattern)
			r.grant(rightsRead, files...)
		}
		for _, own := range p.Own {
			r.grant(unix.LANDLOCK_ACCESS_FS_READ_DIR, filepath.Dir(own)) // os.RemoveAll opens the parent
		}
	} else {
		r.grant(rightsRead, "/")
	}
	r.grant(rightsRead, p.Sources...)
	hidden := slices.DeleteFunc(slices.Clone(p.Hidden), func(file string) bool { return !fspath.Exists(file) })
	r.closed = slices.Concat(p.Homes, hidden)
	for _, pattern := range slices.Concat(p.Grant.Read, p.Grant.Create) {
		r.grant(rightsRead, fspath.Expand(pattern)...)
	}
	for _, pattern := range p.Grant.List {
		r.grant(unix.LANDLOCK_ACCESS_FS_READ_DIR, fspath.Expand(pattern)...)
	}
	if p.EnforcesStandard() {
		for _, t := range p.Wider.Toolchains {
			r.grant(rightsRead, t.Read...)
		}
		r.closed = p.Homes
		r.grant(rightsRead, slices.Concat(p.Wider.Checkouts, p.Wider.GitDirs, p.Path)...)
	}
}

// runnable lists what tests may start, with the interpreters and loaders that those need.
func runnable(p *decision.Policy) []string {
	if !p.Test {
		return nil
	}
	files := []string{p.Self}
	if p.Shims != "" {
		shims, _ := filepath.Glob(filepath.Join(p.Shims, "*"))
		files = append(files, shims...)
	}
	for _, rule := range p.Programs {
		if rule.Path != "" {
			files = append(files, rule.Path)
		} else {
			files = append(append(files, p.Own...), "/bin/sh", "/bin/bash", "/usr/bin/env")
		}
	}
	for i := 0; i < len(files); i++ {
		next := []string{loader(files[i])}
		if words := backend.Shebang(files[i]); len(words) > 0 {
			dirs := p.PathWithoutShims()
			found, _ := fspath.LookPath(backend.EnvInterpreter(files[i]), strings.Join(dirs, ":"), "/")
			next = []string{words[0], found}
		}
		for _, file := range next {
			if file != "" && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// loader returns the dynamic loader that an executable names, or "".
func loader(path string) string {
	f, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	for _, segment := range f.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), unix.PathMax))
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

var portRange = lazy.Regexp(`^\d+-\d+$`)

// rulePorts returns the ports of HOST:PORT rules, and whether any rule has a range or *.
func rulePorts(rules []string) (ports []int, all bool) {
	for _, rule := range rules {
		text := rule[strings.LastIndexByte(rule, ':')+1:]
		if port, err := strconv.Atoi(text); err == nil {
			ports = append(ports, port)
		}
		all = all || text == "*" || portRange().MatchString(text)
	}
	return ports, all
}
