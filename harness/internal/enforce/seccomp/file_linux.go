package seccomp

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
)

// changes handles a call that changes files without opening them.
func changes(operands ...operand) handler {
	return handler{parallel: true, judge: func(c *call) unix.Errno { return c.files(false, operands...) }}
}

// looks handles a call that reads a file's attributes.
func looks(o operand) handler {
	o.use = judge.Look
	look := func(c *call) unix.Errno { return c.files(false, o) }
	return handler{parallel: true, judge: look}
}

// opens handles a call that opens a file, with its flags in the given argument.
func opens(o operand, flags int) handler {
	judge := func(c *call) unix.Errno { return c.open(o, c.int(flags)) }
	isFIFO := namesFIFO(o)
	canBlock := func(c *call) bool { return c.int(flags)&(unix.O_NONBLOCK|unix.O_RDWR|unix.O_PATH) == 0 && isFIFO(c) }
	return handler{parallel: true, judge: judge, canBlock: canBlock, usuallyBlocks: true}
}

func openHow(c *call) unix.Errno {
	var how [24]byte
	if err := c.mem.Read(c.args[2], how[:]); err != nil {
		return c.unreadable(err)
	}
	if native.Uint64(how[16:])&unix.RESOLVE_IN_ROOT != 0 {
		return unix.ENOSYS // links would lead elsewhere; callers are ready for a kernel without openat2
	}
	return c.open(at(0, 1), int(native.Uint32(how[:])))
}

func (c *call) open(o operand, flags int) unix.Errno {
	o.keepLink = flags&unix.O_NOFOLLOW != 0
	switch {
	case flags&unix.O_PATH != 0:
		o.use = judge.Look
	case flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
		o = o.as(judge.Create)
	case flags&(unix.O_CREAT|unix.O_ACCMODE|unix.O_TRUNC) == unix.O_CREAT:
		o.use = judge.ReadOrCreate
	case flags&unix.O_CREAT != 0:
		o.use = judge.Write
	case flags&unix.O_TMPFILE == unix.O_TMPFILE:
		o.use = judge.Nameless
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		o.use = judge.Rewrite
	default:
		o.use = judge.Read
	}
	return c.files(true, o)
}

func (c *call) files(opening bool, operands ...operand) unix.Errno {
	var files [2]judge.File
	for i, o := range operands {
		p, err := c.locate(o)
		if err != nil {
			return c.unreadable(err)
		}
		if o.use == judge.Read && c.startupFile(p.Path) {
			return unix.ENOENT
		}
		if files[i].Use = o.use; !p.held || o.use != judge.Look {
			files[i].Route = p.Route
		}
	}
	return c.Files(opening, files[:len(operands)]...)
}

// startupFile keeps profiles and rc files from a bash that was started by its
// path, and so without the options that skip them.
func (c *call) startupFile(path string) bool {
	if len(c.policy.Programs) == 0 || c.policy.EnforcesStandard() {
		return false
	}
	dir, name := filepath.Split(path)
	switch name {
	case "profile", "bash.bashrc", "bashrc", "bash.bash_logout":
		if dir != "/etc/" {
			return false
		}
	case ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout":
		if !slices.Contains(c.policy.Env, "HOME="+strings.TrimSuffix(dir, "/")) {
			return false
		}
	default:
		return false
	}
	return filepath.Base(c.executable()) == "bash"
}
