// Package toolchain works out what a language's tools need under a scratch home: their environment variables, and the
// few paths that they use outside that home. To add a toolchain, declare a toolchain value and list it in known.
//
// It may import command, guard, and the packages in enforce, event and files.
package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Request describes the command that needs the toolchains.
type Request struct {
	Names []string
	// Repo is where relative paths start, and Dir where the command runs.
	Repo, Dir string
	// Home and Tmp are the scratch ones. They exist.
	Home, Tmp string
	// Cache is kept between runs, outside the real home. It may not exist yet.
	Cache string
	// Test keeps every write inside Home, Tmp, Cache and go's build cache.
	Test bool
	// Go is set if go test runs the command, so that go env need not run again.
	Go *GoInstall
	// GoSettings are the caller's environment variables that tell go how to build.
	GoSettings map[string]string
	// Account is the user account that guarded commands run as. A nil Account means the caller's.
	Account *user.User
	Runner  command.Runner
}

// Kit is what toolchains add to an environment and a policy. Paths are absolute.
type Kit struct {
	// Name is set only by Others and Survey, whose kits hold one toolchain each.
	Name string
	Env  map[string]string
	// Path goes before the caller's PATH.
	Path []string
	// Hidden files appear not to exist.
	Read, Write, Hidden []string
	// AddOnly are those of Write from which nothing may be removed.
	AddOnly []string
	// Credentials are those of Hidden that lie inside an install.
	Credentials []string
	Ignore      guard.Rules
	Probes      []decision.Probes
	// ListAbove lets the directories above the checkout be listed.
	ListAbove bool
}

// A toolchain describes one language's tools.
type toolchain struct {
	name string
	// includes are the toolchains that come with this one when it is named.
	includes []*toolchain
	// programs are looked up on PATH. The first program that is found locates the installation.
	programs []string
	// offPath reports whether the toolchain is installed although none of programs is on PATH. It may be nil.
	offPath func(*builder) bool
	// parts are patterns below the install's prefix. A directory counts as an install if one of them matches. If the
	// directory holds other things too, only the matches are granted.
	parts []string
	// hidden are files below the prefix that may hold credentials.
	hidden []string
	// project names what the tools look for in every directory above the checkout.
	project []string
	env     map[string]string
	// caches are the directories of a home that the tools fill on their own.
	caches []string
	// setup adds what depends on the machine. Its install is empty if no program was found.
	setup func(context.Context, *builder, install) error

	// This toolchain is suggested for a read of a path that contains one of inputs, for a write of a path that
	// contains one of outputs, and for any use of a file outside the sources by one of processes.
	inputs, outputs, processes []string
	// alsoFixes reports whether the toolchain should be suggested for some other violation. It may be nil.
	alsoFixes func(guard.Violation) bool
}

var known = []*toolchain{&golang, &rust, &node, &python, &java, &chromium, &playwright}

func byName(name string) *toolchain {
	for _, t := range known {
		if t.name == name {
			return t
		}
	}
	return nil
}

// withIncluded returns the named toolchains and those that they include, each once.
func withIncluded(names []string) (all []string) {
	for _, name := range names {
		if t := byName(name); t != nil {
			for _, included := range t.includes {
				addNew(&all, included.name)
			}
		}
		addNew(&all, name)
	}
	return all
}

// Check reports every name that is not a toolchain.
func Check(names []string) error {
	var errs []error
	for i, name := range names {
		if byName(name) != nil {
			continue
		}
		var choices []string
		for _, t := range known {
			choices = append(choices, t.name)
		}
		err := fmt.Errorf("%q is not a toolchain; choose from %s", name, strings.Join(choices, ", "))
		errs = append(errs, keyerr.At(err, "toolchains", strconv.Itoa(i)))
	}
	return errors.Join(errs...)
}

// Resolve finds the named toolchains as the caller's shell would in Dir, and prepares the scratch directories for them.
// A toolchain that is not installed still sets its environment variables, because a command may name its program by
// path.
func Resolve(ctx context.Context, req Request) (Kit, error) {
	if err := Check(req.Names); err != nil {
		return Kit{}, err
	}
	b := newBuilder(req)
	b.hideAbove("go.mod", "go.work", ".git", "scratch.yaml", "scratch.yml", "dev-ports.yaml", "dev-ports.yml")
	b.hideEnclosingProjects()
	for _, name := range withIncluded(req.Names) {
		if err := b.add(ctx, byName(name)); err != nil {
			return Kit{}, fmt.Errorf("toolchain %s: %w", name, err)
		}
	}
	return b.Kit, nil
}

var errNotInstalled = errors.New("not installed")

// Others prepares the toolchains that the request does not name, as the policy standard gives them to tests. It skips a
// toolchain that is missing or broken, because most tests use none of them.
func Others(ctx context.Context, req Request) []Kit { return others(ctx, req, false) }

// Survey returns the paths that Others would grant, as far as they can be found without making a file or starting a
// process.
func Survey(ctx context.Context, req Request) []Kit { return others(ctx, req, true) }

func others(ctx context.Context, req Request, surveying bool) (kits []Kit) {
	blank := newBuilder(req)
	for _, t := range known {
		if slices.Contains(withIncluded(req.Names), t.name) {
			continue
		}
		b := *blank
		b.Kit = Kit{Name: t.name, Env: map[string]string{}}
		b.unnamed, b.surveying = true, surveying
		if b.add(ctx, t) != nil {
			continue
		}
		// Outside the real home tests may read anything, so a project file there keeps its content.
		b.Hidden = slices.DeleteFunc(b.Hidden, func(path string) bool { return !fspath.WithinAny(path, b.homes) })
		kits = append(kits, b.Kit)
	}
	return kits
}

// HomeCaches lists the directories of a home that toolchains fill on their own.
func HomeCaches(home string) (dirs []string) {
	for _, t := range known {
		for _, name := range t.caches {
			dirs = append(dirs, filepath.Join(home, name))
		}
	}
	return dirs
}

// installParts are the directories of an install that its programs read. Its etc and var are left out, because they
// hold the settings and data of the developer's own servers.
var installParts = []string{"bin", "sbin", "lib", "lib64", "libexec", "share", "ssl"}

// InstallInHome returns what a program in dir must be able to read of its install, if that lies in the real home.
// It returns nothing for a directory that many programs share, such as ~/.local/bin.
func InstallInHome(dir, repo string) (parts []string) {
	b, top := newBuilder(Request{Repo: repo}), filepath.Dir(dir)
	isBin := filepath.Base(dir) == "bin" || filepath.Base(dir) == "sbin"
	if !isBin || !fspath.WithinAny(top, b.homes) && !fspath.WithinAny(fspath.Resolve(top), b.homes) || b.tooBroad(top) {
		return nil
	}
	for _, name := range installParts {
		if part := filepath.Join(top, name); fspath.Exists(part) && !b.tooBroad(part) {
			parts = append(parts, part)
		}
	}
	return parts
}
