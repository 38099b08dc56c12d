package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// staging holds files during a restore. It is inside the vault because a rename
// is atomic only within one file system.
const staging = ".restoring"

// walk visits the vault's folders and regular files, parents first. Links and
// devices are neither archived nor followed.
func walk(vault *os.Root, visit func(name string, info fs.FileInfo) error) error {
	return fs.WalkDir(vault.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case name == staging && entry.IsDir():
			return fs.SkipDir
		case name != "." && name != staging && (entry.IsDir() || entry.Type().IsRegular()):
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				err = visit(name, info)
			}
		}
		if name != "." && errors.Is(err, fs.ErrNotExist) {
			return nil // deleted by its owner since the folder was read
		}
		return err
	})
}

func archive(w io.Writer, vault *os.Root) error {
	z := zip.NewWriter(w)
	err := walk(vault, func(name string, info fs.FileInfo) error {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: info.ModTime()}
		header.SetMode(info.Mode())
		if info.IsDir() {
			header.Name += "/"
			_, err := z.CreateHeader(header)
			return err
		}
		f, err := vault.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		entry, err := z.CreateHeader(header)
		if err == nil {
			_, err = io.Copy(entry, f)
		}
		return err
	})
	return errors.Join(err, z.Close())
}

// extract makes the vault equal to the archive. It unpacks and checks every
// file before it changes one, then replaces each with a rename.
func extract(z *zip.Reader, vault *os.Root) (err error) {
	if err := errors.Join(vault.RemoveAll(staging), vault.Mkdir(staging, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, vault.RemoveAll(staging)) }()
	staged := func(i int) string { return path.Join(staging, strconv.Itoa(i)) }

	wanted := map[string]bool{}
	for i, f := range z.File {
		name := strings.TrimSuffix(f.Name, "/")
		top, _, _ := strings.Cut(name, "/")
		if !fs.ValidPath(name) || top == "." || top == staging || !f.Mode().IsRegular() && !f.Mode().IsDir() {
			return fmt.Errorf("%w: %q is not a file or folder of a vault", errDamaged, f.Name)
		}
		wanted[name] = true
		if f.Mode().IsRegular() {
			if err := unpack(f, vault, staged(i)); err != nil {
				return err
			}
		}
	}
	for i, f := range z.File {
		if err := place(vault, strings.TrimSuffix(f.Name, "/"), f.Mode(), staged(i)); err != nil {
			return err
		}
	}
	return removeOthers(vault, wanted)
}

func unpack(f *zip.File, vault *os.Root, to string) error {
	in, err := f.Open()
	if err != nil {
		return fmt.Errorf("%w: %s: %w", errDamaged, f.Name, err)
	}
	defer in.Close()
	out, err := vault.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		err = fmt.Errorf("%w: %s: %w", errDamaged, f.Name, err)
	}
	return errors.Join(err, out.Sync(), out.Close())
}

func place(vault *os.Root, name string, mode fs.FileMode, staged string) error {
	if now, err := vault.Lstat(name); err == nil && now.IsDir() != mode.IsDir() {
		if err := vault.RemoveAll(name); err != nil {
			return err
		}
	}
	if mode.IsDir() {
		return vault.MkdirAll(name, mode.Perm()|0o700)
	}
	if err := vault.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return vault.Rename(staged, name)
}

func removeOthers(vault *os.Root, wanted map[string]bool) error {
	var folders []string
	err := walk(vault, func(name string, info fs.FileInfo) error {
		switch {
		case wanted[name]:
		case info.IsDir():
			folders = append(folders, name)
		default:
			return vault.Remove(name)
		}
		return nil
	})
	for _, name := range slices.Backward(folders) {
		_ = vault.Remove(name) // stays if it holds a link, which no backup could bring back
	}
	return err
}
