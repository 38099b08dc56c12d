package landlock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

const (
	rightRun   = unix.LANDLOCK_ACCESS_FS_EXECUTE
	rightsRead = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// rightsWrite holds all the other rights of ABI 3.
	rightsWrite = (unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1) &^ (rightRun | rightsRead)
	fileRights  = rightRun | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// handled is the kernel's landlock_ruleset_attr, whose fields x/sys names differently by release.
type handled struct{ files, net, scopes uint64 }

// ruleset is a Landlock ruleset to which rules are being added.
type ruleset struct {
	fd      int
	handled handled
	// closed are directories and files that no grant above them may open.
	closed []string
	// backstop is set if granting too much is better than granting too little.
	backstop bool
	err      error
}

func newRuleset(abi int, want handled) (*ruleset, error) {
	if abi < 2 {
		want.files &^= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi < 3 {
		want.files &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi < 4 {
		want.net = 0
	}
	if abi < 6 {
		want.scopes = 0
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&want)), unsafe.Sizeof(want), 0)
	if errno != 0 {
		return nil, fmt.Errorf("make the Landlock rules: %w", errno)
	}
	return &ruleset{fd: int(fd), handled: want}, nil
}

// grant gives rights to those of the paths that exist. Landlock has no exceptions, so a directory above a closed path
// is granted entry by entry.
func (r *ruleset) grant(rights uint64, paths ...string) {
	if rights &= r.handled.files; rights == 0 {
		return
	}
	for _, path := range paths {
		if !slices.ContainsFunc(r.closed, func(closed string) bool { return fspath.Below(closed, path) }) {
			r.add(rights, path)
			continue
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			child := filepath.Join(path, entry.Name())
			if entry.Type()&os.ModeSymlink == 0 && !slices.Contains(r.closed, child) {
				r.grant(rights, child)
			}
		}
	}
}

func (r *ruleset) add(rights uint64, path string) {
	if r.backstop {
		path = anchor(path)
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		r.err = fmt.Errorf("open %s for a Landlock rule: %w", path, err)
	}
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	// A rule that the kernel turns down, as for a pipe, only leaves less granted.
	rule := struct {
		rights uint64
		fd     int32
	}{rights, int32(fd)}
	r.addRule(unix.LANDLOCK_RULE_PATH_BENEATH, unsafe.Pointer(&rule))
}

func (r *ruleset) addRule(kind uintptr, rule unsafe.Pointer) {
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.fd), kind, uintptr(rule), 0, 0, 0)
}

func (r *ruleset) grantPorts(right uint64, ports []int) {
	const rulePort = 2
	if r.handled.net&right == 0 {
		return
	}
	for _, port := range ports {
		rule := [2]uint64{right, uint64(port)}
		r.addRule(rulePort, unsafe.Pointer(&rule))
	}
}

// stableFileSystems keep one inode in memory for a file for as long as a rule refers to it. Network file systems and a
// virtual machine's shared directories, such as 9p and those of Docker Desktop, may make a new one for each lookup.
var stableFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.BCACHEFS_SUPER_MAGIC, 0x2fc12fc1, // ZFS
	unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.PROC_SUPER_MAGIC, unix.DEVPTS_SUPER_MAGIC,
}

// anchor returns path if it is on a stable file system, and otherwise the nearest parent that is. A rule is tied to an
// inode, and covers the file systems that are mounted below it.
func anchor(path string) string {
	for ; path != "/" && fspath.Exists(path); path = filepath.Dir(path) {
		var fs unix.Statfs_t
		if unix.Statfs(path, &fs) == nil && slices.Contains(stableFileSystems, uint32(fs.Type)) {
			break
		}
	}
	return path
}
