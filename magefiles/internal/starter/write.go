package starter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/magefiles/internal/compose"
)

// This file writes a draft as YAML.

var plainScalar = lazy.Regexp(`^(-*[\w./$]([\w./$=+*-]|:[\w/]|@\w)*)$`)

// scalar returns the YAML for a string, in a form that is also right inside [] and {}.
func scalar(text string) string {
	if plainScalar().MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// escape keeps a run from expanding a text.
func escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func flowList(items []string) string {
	var list []string
	for _, item := range items {
		list = append(list, scalar(item))
	}
	return "[" + strings.Join(list, ", ") + "]"
}

// comment returns a text as a comment of one line. It shows a no-break space, which may be why something is not moved.
func comment(text string) string {
	text = strings.ReplaceAll(text, "\u00a0", `\u00a0`)
	isGap := func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }
	return "# " + strings.Join(strings.FieldsFunc(text, isGap), " ")
}

func indent(prefix string, lines []string) (text string) {
	for _, line := range lines {
		text += prefix + line + "\n"
	}
	return text
}

func names(apps []*app) string {
	var list []string
	for _, a := range apps {
		list = append(list, a.name)
	}
	return flowList(list)
}

// text returns the entries of `apps`.
func (d *draft) text() string {
	var b strings.Builder
	var unmoved []string
	for _, a := range d.apps {
		if a.service == nil && !a.isOwn {
			note := fmt.Sprintf("Not moved: %s, as %s.", a.from.Name, whyUnmoved(a.from))
			if !a.isClient() {
				unmoved = append(unmoved, comment(note))
				continue
			}
			a.notes = slices.Insert(a.notes, 0, note,
				"If it is your program, give it run, then take the comment marks away.")
		}
		if len(a.from.Unread) > 0 {
			a.note("Not moved: %s.", strings.Join(a.from.Unread, ", "))
		}
		for _, note := range a.notes {
			b.WriteString("  " + comment(note) + "\n")
		}
		prefix := "  "
		if a.isOff {
			prefix = "  # "
		}
		b.WriteString(prefix + scalar(a.name) + ":\n" + indent(prefix+"  ", a.lines()) + "\n")
	}
	if len(d.project.Unread) > 0 {
		unmoved = append(unmoved, comment("Not moved: the top-level "+strings.Join(d.project.Unread, ", ")+"."))
	}
	if len(d.project.Files) > 0 && len(d.project.Services) == 0 {
		unmoved = append(unmoved, comment(d.project.Files[0]+" has no services."))
	}
	if len(unmoved) > 0 {
		b.WriteString(indent("  ", unmoved) + "\n")
	}
	return b.String()
}

func whyUnmoved(s *compose.Service) string {
	switch _, isKnown := services.LookupImage(s.Image); {
	case s.Image == "":
		return "it has no image and no build"
	case isKnown:
		return "it runs no server, but " + strings.Join(slices.Concat(s.Entrypoint, s.Command), " ")
	}
	return "no service stands for the image " + s.Image
}

func (a *app) lines() (lines []string) {
	if a.kind != "" {
		lines = append(lines, "kind: "+a.kind)
	}
	if len(a.needs) > 0 {
		lines = append(lines, "needs: "+names(a.needs))
	}
	lines = append(lines, a.keys...)
	if a.port != 0 && a.kind == "" {
		lines = append(lines, "port: "+strconv.Itoa(a.port))
	}
	if a.isOwn && len(a.ports) > 1 {
		var more []string
		for _, port := range a.ports[1:] {
			more = append(more, strconv.Itoa(port))
		}
		lines = append(lines, "ports: "+flowList(more))
	}
	if len(a.files) > 0 {
		lines = append(lines, "env_file: "+flowList(a.files))
	}
	lines = append(lines, envLines(a.env)...)
	if a.isOwn && a.kind == "" {
		lines = append(lines, placeholderSuite())
	}
	return lines
}

func envLines(env []entry) (lines []string) {
	for i, e := range env {
		if i == 0 {
			lines = append(lines, "env:")
		}
		line := "  " + scalar(e.name) + ": " + scalar(e.value)
		if e.note != "" {
			line += "  " + comment(e.note)
		}
		lines = append(lines, line)
	}
	return lines
}

// driversOf returns the name of the service that lists the client libraries of a service.
func driversOf(s services.Service) string { return cmp.Or(s.Container.Drivers, s.Name) }

// testKeys returns `needs` and `env` for tests, which need each service that they have a driver for. driver returns the
// name of that driver, or "".
func (d *draft) testKeys(driver func(services.Service) string) []string {
	var needs []*app
	var drivers []string
	for _, a := range d.apps {
		if a.service == nil || a.from.IsOptional {
			continue
		}
		kin, _ := services.Lookup(driversOf(*a.service))
		if name := driver(kin); name != "" {
			needs, drivers = append(needs, a), append(drivers, name)
		}
	}
	if len(needs) == 0 {
		return nil
	}
	lines := []string{"needs: " + names(needs) + "  # for " + strings.Join(slices.Compact(drivers), ", ")}

	// Tests usually find a service through the same variables as the repo's apps.
	var env []entry
	for _, a := range d.apps {
		for _, e := range a.env {
			isOutside := func(to *app) bool { return !slices.Contains(needs, to) }
			if a.isOwn && len(e.to) > 0 && !slices.ContainsFunc(e.to, isOutside) && e.standsAlone() &&
				!slices.ContainsFunc(env, func(other entry) bool { return other.name == e.name }) {
				env = append(env, e)
			}
		}
	}
	if len(env) == 0 {
		if needs[0].isS3() {
			return append(lines, "# They get AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
		}
		dsn := needs[0].variable("DSN")
		return append(lines, "# env: {DATABASE_URL: $"+dsn+"}  # if your tests read such a variable")
	}
	return append(lines, envLines(env)...)
}

// standsAlone reports whether an entry uses only the variables of the apps that it is about.
func (e entry) standsAlone() bool {
	return !slices.ContainsFunc(compose.References(e.value), func(name string) bool {
		return !slices.ContainsFunc(e.to, func(to *app) bool { return strings.HasPrefix(name, to.variable("")) })
	})
}
