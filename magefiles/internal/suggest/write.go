package suggest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// Write adds the patch to the scratch.yaml at path, which it creates if need be, and reports whether the file has
// changed. An error names the line and gives exit code 2, and the file is then as it was.
func (p *Patch) Write(path string) (changed bool, err error) {
	// The file is read again, because it may have been edited during the run.
	before, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	var after []byte
	if err == nil {
		after, err = p.edit(path, before)
	}
	if changed = err == nil && !slices.Equal(before, after); changed {
		err = replaceFile(path, after)
	}
	if err != nil {
		return false, &harness.ConfigError{Err: fmt.Errorf("%w; nothing was written, so add the settings by hand", err)}
	}
	return changed, nil
}

// edit returns the content of a file with the patch added.
func (p *Patch) edit(file string, content []byte) ([]byte, error) {
	old, err := yamltree.Parse(file, content)
	if err != nil {
		return nil, err
	}
	want := new(node).copy(old)
	for _, f := range p.fixes {
		addFix(want.at(f.section...), f.Fix)
		if f.policy != "" {
			want.at(f.section...).at("policy").set(string(f.policy))
		}
	}
	editor, err := yamltree.NewEditor(file, content)
	if err != nil || !want.changed() {
		return content, err
	}
	if err := want.writeTo(editor, nil, old); err != nil {
		return nil, err
	}
	got, err := yamltree.Parse(file, editor.Bytes())
	if err != nil || !reflect.DeepEqual(new(node).copy(got).meaning(), want.meaning()) {
		return nil, &yamltree.Error{
			File: file, Line: firstDifferentLine(content, editor.Bytes()),
			Msg: "an addition here would change the meaning of other settings",
		}
	}
	return editor.Bytes(), nil
}

// writeTo makes the changes below a map. old is that map as the file has it.
func (n *node) writeTo(e *yamltree.Editor, parent []string, old *yamltree.Node) error {
	for _, c := range n.children {
		var err error
		path, was := append(slices.Clip(parent), c.key), find(old, []string{c.key})
		switch {
		case !c.changed():
		case was == nil:
			err = e.Add(parent, c.flowEntry(), func(indent, step string) string {
				return c.blockEntry(layout{step: step}, parent, indent)
			})
		case len(c.items) > 0:
			err = c.writeItems(e, path, was)
		case c.text != nil || was.Kind == yamltree.Scalar || was.Kind == yamltree.List:
			err = e.Replace(path, c.flow())
		default:
			err = c.writeTo(e, path, was)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *node) writeItems(e *yamltree.Editor, path []string, old *yamltree.Node) (err error) {
	if old.Kind != yamltree.List {
		err = e.Replace(path, "[]")
	}
	for _, item := range n.items {
		if err == nil && (item.added || old.Kind != yamltree.List) {
			err = e.Append(path, item.flow())
		}
	}
	return err
}

func firstDifferentLine(a, b []byte) int {
	line := 1
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] == '\n' {
			line++
		}
	}
	return line
}

// replaceFile writes a file so that a reader sees its old content or its new, never a part. The file keeps its mode
// and owner, and a symlink to it stays a symlink.
func replaceFile(path string, content []byte) (err error) {
	_, statErr := os.Lstat(path)
	isNew, flags := errors.Is(statErr, fs.ErrNotExist), os.O_WRONLY
	if isNew {
		flags |= os.O_CREATE | os.O_EXCL
	}
	// Opening it refuses a read-only file, which a rename would replace, and gives a new one the umask's mode.
	old, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && isNew {
			_ = os.Remove(path)
		}
	}()
	info, err := old.Stat()
	old.Close()
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+"-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	copyOwner(temp, info)
	if err = errors.Join(err, temp.Chmod(info.Mode().Perm()), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), target)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
