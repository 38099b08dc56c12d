package console

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Annotate writes a GitHub Actions annotation for each violation, failed proof
// and fault in scratch.yaml. GitHub wants files relative to the workspace.
func (r *Run) Annotate(err error, workspace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var b strings.Builder
	// GitHub undoes these escapes; Printable has left no line break to escape.
	data, property := strings.NewReplacer("%", "%25"), strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	annotate := func(file string, line int, title string, text ...string) {
		b.WriteString("::error ")
		if file != "" {
			if !filepath.IsAbs(file) {
				file = filepath.Join(r.Repo, file)
			}
			file = filepath.ToSlash(relativeTo(cmp.Or(workspace, r.Repo), file))
			fmt.Fprintf(&b, "file=%s,", property.Replace(Printable(file)))
			if line > 0 {
				fmt.Fprintf(&b, "line=%d,", line)
			}
		}
		for i, line := range text {
			text[i] = data.Replace(Printable(line))
		}
		fmt.Fprintf(&b, "title=%s::%s\n", property.Replace(Printable(title)), strings.Join(text, "%0A"))
	}
	f := splitError(err)
	for _, v := range f.violations {
		text := []string{v.What() + " (" + v.Reason + ")", r.origin(v)}
		if advice := r.advice(v); advice != "" {
			text = append(text, strings.Split(advice, "\n")...)
		}
		annotate(v.File, v.Line, r.Title()+": isolation violated", text...)
	}
	for _, p := range f.problems {
		annotate("", 0, r.Title()+": isolation violated", p)
	}
	for _, err := range f.others {
		if fault := (*project.Error)(nil); errors.As(err, &fault) {
			annotate(fault.File, fault.Line, "bad configuration", fault.Err.Error())
		}
	}
	r.c.write(b.String())
}
