// Package shm records which entries of the machine's temporary directories (/dev/shm, /tmp and /var/tmp), and which
// POSIX message queues and System V objects, belong to a scratch root, so that they can be removed with it.
//
// A record is a file with the entry's name in the root's private directory. It names the entry's inode, so if another
// process later reuses the name, its entry does not count as the root's. Until the entry exists, the record is pending.
//
// Of this repository it may import only syspaths, proc and the packages in files.
package shm

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// creationTime is how long a call that has been permitted may take to create the entry.
const creationTime = 10 * time.Second

// Queues is the directory in which Linux shows POSIX message queues. A queue is an entry of it, even where that
// directory is not mounted.
const Queues = "/dev/mqueue"

// A place is a temporary directory, with the name of the directory that holds a root's records for it.
type place struct{ dir, records string }

var places = sync.OnceValue(func() []place {
	return []place{
		{syspaths.Shm, "shm"}, {fspath.Resolve("/tmp"), "new-in-tmp"}, {fspath.Resolve("/var/tmp"), "new-in-var"},
		{Queues, "queues"},
	}
})

// Dirs returns the temporary directories, free of symlinks.
func Dirs() (dirs []string) {
	for _, p := range places() {
		if p.dir != Queues {
			dirs = append(dirs, p.dir)
		}
	}
	return dirs
}

// Entry returns the path of the entry of a temporary directory that holds path, or "".
func Entry(path string) string {
	for _, p := range places() {
		if rest, ok := strings.CutPrefix(path, p.dir+"/"); ok {
			name, _, _ := strings.Cut(rest, "/")
			return p.dir + "/" + name
		}
	}
	return ""
}

func (p place) recordsIn(root string) string { return filepath.Join(root, ".scratchkit", p.records) }

// An entry is the path of an entry of a temporary directory, with the root that may own it.
type entry struct{ root, path string }

func (e entry) record() string {
	i := slices.IndexFunc(places(), func(p place) bool { return strings.HasPrefix(e.path, p.dir+"/") })
	return filepath.Join(places()[i].recordsIn(e.root), filepath.Base(e.path))
}

// identity keeps a copy of the root, or a container with another such directory, from using the record.
func (e entry) identity() string { return e.root + "\n" + device(filepath.Dir(e.path)) + "\n" }

// pending starts a claim to an entry that does not exist yet. The inode that it will replace, if any, comes after.
const pending = "pending "

// recordsMu keeps a wait for an entry from overwriting a newer claim.
var recordsMu sync.Mutex

// awaited holds the entries for which this process has a pending claim, each with the function that ends its
// reservation. recordsMu guards it.
var awaited = map[entry]func(){}

// readClaim returns an inode, a pending claim, or "".
func (e entry) readClaim() string {
	text, _ := os.ReadFile(e.record())
	if claim, ok := strings.CutPrefix(string(text), e.identity()); ok {
		return claim
	}
	return ""
}

// writeClaim replaces the record in one step, because other processes read it.
func (e entry) writeClaim(claim string) error {
	dir := filepath.Dir(e.record())
	draft := dir + "-" + strconv.Itoa(os.Getpid())
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(draft, []byte(e.identity()+claim), 0o600)); err != nil {
		return err
	}
	return os.Rename(draft, e.record())
}

// ErrTaken says that an entry which was missing has been created by someone else.
var ErrTaken = errors.New("the entry exists")

// Creating records that a process of the root is about to create an entry, or to replace one. The guard does not see
// the call end, so the entry is waited for in the background. Until then the name is reserved, so that two runs which
// both find it missing do not both claim the entry.
func Creating(root, path string, replaces bool) error {
	e := entry{root, path}
	recordsMu.Lock()
	defer recordsMu.Unlock()
	release := awaited[e]
	for start := time.Now(); release == nil; release = awaited[e] {
		var err error
		if release, err = reserve(path); err == nil {
			break
		} else if !errors.Is(err, syscall.EADDRINUSE) || time.Since(start) > 2*creationTime {
			return err
		}
		recordsMu.Unlock()
		time.Sleep(time.Millisecond)
		recordsMu.Lock()
	}
	old, _ := inode(path)
	err := ErrTaken
	if replaces || old == "" {
		err = e.writeClaim(pending + old)
	}
	if err != nil {
		if awaited[e] == nil {
			release()
		}
		return err
	}
	awaited[e] = release
	go func() {
		start := time.Now()
		for !e.settle(time.Since(start) > creationTime) {
			time.Sleep(50*time.Microsecond + time.Since(start)/4)
		}
	}()
	return nil
}

// settle replaces a pending claim with the entry's inode, once there is a new entry or if this is the last try. It
// reports whether the wait is over.
func (e entry) settle(last bool) bool {
	recordsMu.Lock()
	defer recordsMu.Unlock()
	if old, waits := strings.CutPrefix(e.readClaim(), pending); waits {
		now, _ := inode(e.path)
		if !last && (now == "" || now == old) {
			return false
		}
		_ = e.writeClaim(now) // Owns also limits a claim that stays pending
	}
	if release := awaited[e]; release != nil {
		release()
		delete(awaited, e)
	}
	return true
}

// SettleAll ends every wait of this process, whose tree is gone and so creates nothing more. If a claim stayed pending,
// a file that another process later creates under that name would count as the root's.
func SettleAll() {
	recordsMu.Lock()
	entries := slices.Collect(maps.Keys(awaited))
	recordsMu.Unlock()
	for _, e := range entries {
		e.settle(true)
	}
}

// Removing records that a process is about to remove an entry. The claim ends with the inode, if the call succeeds.
func Removing(root, path string) { entry{root, path}.settle(true) }

// Owns reports whether a process of the root has created an entry.
func Owns(root, path string) bool {
	e := entry{root, path}
	claim := e.readClaim()
	now, born := inode(path)
	if !strings.HasPrefix(claim, pending) {
		return claim != "" && claim == now
	}
	// The entry is very new, or the guard ended before it saw it.
	info, err := os.Stat(e.record())
	return err == nil && born.Before(info.ModTime().Add(creationTime))
}

// Exists reports whether an entry exists.
func Exists(path string) bool {
	id, _ := inode(path)
	return id != ""
}

// Entries returns the paths of the entries that a root owns.
func Entries(root string) (paths []string) {
	for _, p := range places() {
		records, _ := os.ReadDir(p.recordsIn(root)) // most roots have none
		for _, record := range records {
			if path := p.dir + "/" + record.Name(); Owns(root, path) && !Kept(root, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// RemoveAll removes the objects and the entries of a root, except entries that hold data from before the run.
func RemoveAll(root string) error {
	err := removeObjects(root)
	for _, path := range Entries(root) {
		err = errors.Join(err, remove(path))
	}
	return err
}
