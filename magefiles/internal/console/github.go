package console

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/project"
)

// An annotation is one error for GitHub Actions. Its strings are already printable.
type annotation struct {
	file, title string
	line        int
	text        []string
}

// annotations lists each violation, failed proof and fault in scratch.yaml.
// GitHub wants files relative to the workspace.
func (r *Run) annotations(err error, workspace string) []annotation {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []annotation
	add := func(file string, line int, title string, text ...string) {
		if file != "" {
			if !filepath.IsAbs(file) {
				file = filepath.Join(r.Repo, file)
			}
			file = filepath.ToSlash(relativeTo(cmp.Or(workspace, r.Repo), file))
		}
		for i := range text {
			text[i] = Printable(text[i])
		}
		all = append(all, annotation{file: Printable(file), line: line, title: Printable(title), text: text})
	}
	f := splitError(err)
	for _, v := range f.violations {
		text := []string{v.What() + " (" + v.Reason + ")", r.origin(v)}
		if advice := r.advice(v); advice != "" {
			text = append(text, strings.Split(advice, "\n")...)
		}
		add(v.File, v.Line, r.Title()+": isolation violated", text...)
	}
	for _, p := range f.problems {
		add("", 0, r.Title()+": isolation violated", p)
	}
	for _, err := range f.others {
		if fault, ok := errors.AsType[*project.Error](err); ok {
			add(fault.File, fault.Line, "bad configuration", fault.Err.Error())
		}
	}
	return all
}

// Annotate writes a GitHub Actions annotation for each violation, failed proof and fault in scratch.yaml.
func (r *Run) Annotate(err error, workspace string) {
	// GitHub undoes these escapes; Printable has left no line break to escape.
	data, property := strings.NewReplacer("%", "%25"), strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	var b strings.Builder
	for _, a := range r.annotations(err, workspace) {
		b.WriteString("::error ")
		if a.file != "" {
			fmt.Fprintf(&b, "file=%s,", property.Replace(a.file))
			if a.line > 0 {
				fmt.Fprintf(&b, "line=%d,", a.line)
			}
		}
		text := strings.ReplaceAll(data.Replace(strings.Join(a.text, "\n")), "\n", "%0A")
		fmt.Fprintf(&b, "title=%s::%s\n", property.Replace(a.title), text)
	}
	_, _ = io.WriteString(r.c, b.String())
}

// StepSummary returns all annotations as Markdown, because GitHub shows only the first ten of a step.
// It leaves out those that do not fit in room bytes, and says how many.
func (r *Run) StepSummary(err error, workspace string, room int) string {
	all := r.annotations(err, workspace)
	if len(all) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n### scratchkit: %s\n\n", Count(len(all), "error"))
	for i, a := range all {
		heading := a.title
		if a.file != "" {
			heading += "  " + strings.TrimSuffix(fmt.Sprintf("%s:%d", a.file, a.line), ":0")
		}
		// The indent makes a code block, so that no text is read as Markdown or HTML.
		entry := "    " + heading + "\n      " + strings.Join(a.text, "\n      ") + "\n\n"
		if b.Len()+len(entry) > room {
			fmt.Fprintf(&b, "%d more did not fit here; the step's log has them all.\n", len(all)-i)
			break
		}
		b.WriteString(entry)
	}
	return b.String()
}
