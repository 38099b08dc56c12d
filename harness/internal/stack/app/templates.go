package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// Templates are config and not data, so a live app gets the new ones at a boot, and needs no reset.

// copyName names a fixture or a template in a basis, and to the user.
func copyName(c plan.Copy) string { return "its " + strings.Join(c.Key(), ".") }

// sumTemplate returns a hash of a template's files, and of their expanded texts.
func (a *App) sumTemplate(ctx context.Context, c plan.Copy) (string, error) {
	source, err := a.SourcePath(c)
	if err != nil {
		return "", err
	}
	files, err := a.sum(ctx, source)
	if err != nil {
		return "", err
	}
	texts, expand := sha256.New(), expander(a.Plan, a.Box.Vars.Lookup)
	err = tree.CheckTexts(ctx, a.staged(source), func(text string) (string, error) {
		text, err := expand(text)
		fmt.Fprintf(texts, "%q", text)
		return text, err
	})
	return fmt.Sprintf("%s %x", files, texts.Sum(nil)), err
}

// templateFiles lists what the templates put into the root, relative to it, and each directory before its content.
func (a *App) templateFiles() (places []string, _ error) {
	for _, c := range a.Plan.Copies {
		if !c.IsTemplate {
			continue
		}
		source, err := a.SourcePath(c)
		if err != nil {
			return nil, err
		}
		source = fspath.Resolve(source)
		_ = filepath.WalkDir(source, func(path string, _ fs.DirEntry, _ error) error { // the copy reports any error
			places = append(places, filepath.Join(c.Place, path[len(source):]))
			return nil
		})
	}
	return places, nil
}

// updateTemplates removes the files that the templates no longer have, and expands the templates that have changed.
// The others stay as the app has left them.
func (a *App) updateTemplates(ctx context.Context, last, next *basis) error {
	for _, place := range slices.Backward(last.templates) {
		if slices.Contains(next.templates, place) {
			continue
		}
		dir, err := a.resolveInRoot(filepath.Dir(place))
		if err != nil {
			return err
		}
		path := filepath.Join(dir, filepath.Base(place))
		// A directory stays if it holds other files.
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) && !fspath.IsDir(path) {
			return err
		}
	}
	for _, c := range a.Plan.Copies {
		if name := copyName(c); c.IsTemplate && last.settings[name] != next.settings[name] {
			if err := cmp.Or(a.copy(ctx, c), a.giveTemplate(c)); err != nil {
				return err
			}
		}
	}
	return nil
}
