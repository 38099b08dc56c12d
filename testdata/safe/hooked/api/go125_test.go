//go:build go1.25

package api

import (
	"os"
	"testing"
)

func TestRootOfGo125(*testing.T) {
	root := must(os.OpenRoot(listed))
	tell("os.Root.Chmod", root.Chmod("file", 0o600))
	tell("os.Root.Chown", root.Chown("file", uid, gid))
	tell("os.Root.Chtimes", root.Chtimes("file", now, now))
	tell("os.Root.Lchown", root.Lchown("link", uid, gid))
	tell("os.Root.Link", root.Link("file", "root-hard"))
	tell("os.Root.MkdirAll", root.MkdirAll("root-all/all", 0o755))
	tell("os.Root.ReadFile", errOf(root.ReadFile("file")))
	tell("os.Root.Readlink", errOf(root.Readlink("link")))
	tell("os.Root.RemoveAll", root.RemoveAll("e"))
	tell("os.Root.Rename", root.Rename("f", "root-renamed"))
	tell("os.Root.Symlink", root.Symlink("file", "root-soft"))
	tell("os.Root.WriteFile", root.WriteFile("file", nil, 0o600))
}
