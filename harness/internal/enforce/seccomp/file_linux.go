package seccomp

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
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
	blocks := func(c *call) bool { return c.int(flags)&(unix.O_NONBLOCK|unix.O_RDWR|unix.O_PATH) == 0 && isFIFO(c) }
	return handler{parallel: true, judge: judge, wouldBlock: blocks}
}

func openHow(c *call) unix.Errno {
	var how [24]byte
	if err := c.mem.Read(c.args[2], how[:]); err != nil {
		return c.unreadable(err)
	}
	if native.Uint64(how[16:])&unix.RESOLVE_IN_ROOT != 0 {
		return unix.ENOSYS // symlinks would lead elsewhere; callers are ready for a kernel without openat2
	}
	return c.open(at(0, 1), int(native.Uint32(how[:])))
}

func (c *call) open(o operand, flags int) unix.Errno {
	given := judge.OpenFlags{Flags: uint32(flags)}
	use, follow := given.Use()
	o.use, o.keepLink, o.truncates = use, !follow, given.Truncates()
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
		files[i].Use, files[i].Truncates = o.use, o.truncates
		if !p.held || o.use != judge.Look {
			files[i].Route = p.Route
		}
	}
	if refusal := c.Files(opening, files[:len(operands)]...); refusal != 0 || len(operands) == 1 {
		return refusal
	}
	var renameFlags uint
	if arg := operands[1].flags; arg != none {
		renameFlags = uint(c.int(arg))
	}
	return c.crossMounts(files[0], files[1], renameFlags)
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

const none = -1

// operand says in which arguments a call names a file, and what it does to it.
type operand struct {
	dir, path, flags    int
	keepLink, truncates bool
	use                 judge.Use
}

func at(dir, path int) operand { return operand{dir: dir, path: path, flags: none} }
func cwd(path int) operand     { return at(none, path) }
func fd(arg int) operand       { return at(arg, none) }

func (o operand) flagsIn(arg int) operand { o.flags = arg; return o }
func (o operand) link() operand           { o.keepLink = true; return o }

func (o operand) as(u judge.Use) operand {
	o.use, o.keepLink = u, u != judge.Rewrite
	return o
}

// A place is the file that an operand names. Path is empty for a pipe, a socket or the like.
type place struct {
	fspath.Route
	// held is set when the caller named a file that it has open.
	held bool
}

// locate reads an operand from the caller's memory and finds the file that it names.
func (c *call) locate(o operand) (place, error) {
	dir, name, follow := unix.AT_FDCWD, "", !o.keepLink
	if o.dir != none {
		dir = c.int(o.dir)
	}
	if o.flags != none {
		flags := c.args[o.flags]
		follow = follow && flags&unix.AT_SYMLINK_NOFOLLOW == 0 || o.keepLink && flags&unix.AT_SYMLINK_FOLLOW != 0
	}
	if o.path != none && c.args[o.path] != 0 {
		var err error
		if name, err = c.mem.String(c.args[o.path], unix.PathMax); err != nil {
			return place{}, err
		}
		if name == "" && (o.flags == none || c.args[o.flags]&unix.AT_EMPTY_PATH == 0) {
			return place{}, nil // the kernel refuses it, or reads a symlink that is already open
		}
	} else if dir == unix.AT_FDCWD && o.flags == none {
		return place{}, unix.EFAULT
	}
	route, err := c.resolve(dir, name, follow)
	if name != "" && (errors.Is(err, unix.EBADF) || errors.Is(err, unix.ENOTDIR)) {
		return place{}, nil // it leads nowhere, and the kernel knows which of the call's errors comes first
	}
	return place{route, name == ""}, err
}

// resolve follows a name as the caller's kernel will.
func (c *call) resolve(dir int, name string, follow bool) (fspath.Route, error) {
	if filepath.IsAbs(name) {
		return judge.Walk(c.tid, name, follow), nil
	}
	link := proc.Path(c.tid, "cwd")
	if dir != unix.AT_FDCWD {
		link = proc.Path(c.tid, "fd/"+strconv.Itoa(dir))
	}
	base, err := os.Readlink(link)
	switch {
	case errors.Is(err, unix.ENOENT):
		return fspath.Route{}, unix.EBADF
	case errors.Is(err, unix.ENAMETOOLONG), err == nil && len(base)+len(name) >= unix.PathMax-1:
		return deepRoute(link, name, follow)
	case err != nil:
		return fspath.Route{}, err
	case !filepath.IsAbs(base) || strings.HasPrefix(base, "/memfd:"):
		if name != "" {
			return fspath.Route{}, unix.ENOTDIR
		}
		return fspath.Route{}, nil
	}
	if strings.HasSuffix(base, judge.Deleted) && !fspath.Exists(base) {
		base = strings.TrimSuffix(base, judge.Deleted)
	}
	if name == "" {
		return fspath.Route{Path: base}, nil
	}
	return judge.Walk(c.tid, base+"/"+name, follow), nil
}

// deepRoute resolves a path that is longer than PATH_MAX. The kernel finds the file's directory, and the nearest parent
// whose path is short enough stands for that directory.
func deepRoute(link, name string, follow bool) (fspath.Route, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	base, err := unix.Open(link, flags, 0)
	if err != nil {
		return fspath.Route{}, err
	}
	defer unix.Close(base)
	var st unix.Stat_t
	exists := unix.Fstatat(base, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil
	if follow && exists && st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return fspath.Route{}, errors.ErrUnsupported
	}
	parent, last := filepath.Split(strings.TrimRight(name, "/"))
	dir, err := unix.Openat(base, parent+".", flags, 0)
	if errors.Is(err, unix.ENOENT) {
		return fspath.Route{}, unix.ENOTDIR
	}
	for err == nil {
		path, tooLong := os.Readlink("/proc/self/fd/" + strconv.Itoa(dir))
		above, failed := unix.Openat(dir, "..", flags, 0)
		unix.Close(dir)
		if tooLong == nil {
			unix.Close(above)
			return fspath.Route{Path: filepath.Join(path, last)}, nil
		}
		dir, err, last = above, failed, ".../"+last
		if !errors.Is(tooLong, unix.ENAMETOOLONG) {
			unix.Close(above)
			err = tooLong
		}
	}
	return fspath.Route{}, err
}
