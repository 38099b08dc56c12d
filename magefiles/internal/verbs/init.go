package verbs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/starter"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Init writes the starter files that the repo lacks and says what to run next.
func (c Caller) Init(ctx context.Context) error {
	return c.runPlain(ctx, "init", func(ctx context.Context, out *console.Console) error {
		dir, err := filepath.Abs(c.Dir)
		if err != nil {
			return Usage("find the working directory: %w", err)
		}
		from, top := c.Value(fromFlag), starter.Top(dir)
		if from != "" {
			if !filepath.IsAbs(from) {
				from = filepath.Join(dir, from)
			}
			if from, err = filepath.Rel(top, from); err != nil || !filepath.IsLocal(from) {
				return Usage("%s is not in %s; run init in a directory above it", c.Value(fromFlag), top)
			}
		}
		dir = top
		plan, err := starter.For(dir, filepath.ToSlash(from), starter.Running(), starterTargets())
		if err != nil {
			return Usage("%w", err)
		}
		for _, name := range plan.Kept {
			out.Printf("kept   %s", name)
		}
		for _, f := range plan.Files {
			switch err := create(filepath.Join(dir, f.Name), f.Text); {
			case errors.Is(err, fs.ErrExist):
				out.Printf("kept   %s", f.Name)
			case err != nil:
				return Usage("init: %w", err)
			default:
				out.Printf("wrote  %s", f.Name)
			}
		}
		if len(plan.Fetch) > 0 {
			fetch := strings.Join(plan.Fetch, " ")
			out.Printf("run    %s", fetch)
			cmd := command.Cmd{Args: plan.Fetch, Dir: dir, Env: append(os.Environ(), "GOWORK=off")}
			if _, err := command.Output(ctx, nil, cmd); err != nil {
				console.New(c.Stderr).Text(err.Error())
				retry := fetch + "  # failed above; mage needs it, the scratch command does not"
				plan.Next = append([]string{retry}, plan.Next...)
			}
		}
		if len(plan.DraftedFrom) > 0 {
			out.Text("\nscratch.yaml is drafted from " + strings.Join(plan.DraftedFrom, " and ") +
				". Read it before you commit it: its comments list what is not moved.")
			noteMissingServices(out, dir)
		}
		for _, note := range plan.Notes {
			out.Text("\n" + note)
		}
		out.Text("\nNext, read scratch.yaml, and run in " + dir + ":\n  " + strings.Join(plan.Direct, "\n  "))
		out.Text("\nOr, for the same as mage targets, which need scratchkit in go.mod:\n  " +
			strings.Join(plan.Next, "\n  "))
		return nil
	})
}

// noteMissingServices names the services of a draft that are not installed at their versions. The draft keeps those
// versions, so that no test passes on another one unnoticed.
func noteMissingServices(out *console.Console, dir string) {
	p, err := project.Load(dir)
	if err != nil {
		return // doctor, which is the next step, reports it
	}
	for _, spec := range p.Specs() {
		if len(spec.Software.Programs) == 0 {
			continue
		}
		if _, err := spec.Software.FindVersion(spec.Version); err != nil {
			out.Text("\n" + spec.Name + ": " + err.Error())
			if spec.Version != "" {
				out.Text("If that version cannot be had, change or remove its line in scratch.yaml.")
			}
		}
	}
}

// starterTargets tells package starter what it needs from the table.
func starterTargets() starter.Targets {
	names := map[string][]string{}
	for _, t := range Targets() {
		names[t.Package] = append(names[t.Package], t.Name)
	}
	return starter.Targets{Names: names, Taskfile: taskfile()}
}

// create writes a new file. It fails if the name is taken, even by a broken symlink.
func create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		//nolint:errorlint // Wrapped, an ErrExist would look as if the file itself were there.
		return fmt.Errorf("make the directory of %s: %v", path, err)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		// The next init would keep half a file.
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
