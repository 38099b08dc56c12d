// Package shm records which entries of /dev/shm belong to a scratch root, so that they can be removed with it.
//
// A record is a file with the entry's name in the root's private directory. It names the entry's inode, so an entry
// of someone else who has used the name again is not the root's. Until the entry exists, the record is pending.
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
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// creationTime is how long a call that has been permitted may take to create the entry.
const creationTime = 10 * time.Second

// Name returns the entry of /dev/shm that holds path, or "".
func Name(path string) string {
	rest, ok := strings.CutPrefix(path, syspaths.Shm+"/")
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return name
}

func records(root string) string { return filepath.Join(root, ".scratchkit", "shm") }

// identity keeps a copy of the root, or a container with another /dev/shm, from using the records.
func identity(root string) string { return root + "\n" + device(syspaths.Shm) }

// pending starts a claim to an entry that does not exist yet. The inode that it will replace, if any, comes after.
const pending = "pending "

// recordsMu keeps a wait for an entry from overwriting a newer claim.
var recordsMu sync.Mutex

type entry struct{ root, name string }

// awaited holds the entries for which this process has a pending claim. recordsMu guards it.
var awaited = map[entry]bool{}

// readClaim returns an inode, a pending claim, or "".
func readClaim(root, name string) string {
	text, _ := os.ReadFile(filepath.Join(records(root), name))
	if claim, ok := strings.CutPrefix(string(text), identity(root)+"\n"); ok {
		return claim
	}
	return ""
}

// writeClaim replaces the record in one step, because other processes read it.
func writeClaim(root, name, claim string) error {
	draft := records(root) + "-" + strconv.Itoa(os.Getpid())
	if err := os.WriteFile(draft, []byte(identity(root)+"\n"+claim), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(records(root), name))
}

// Creating records that a process of the root is about to create an entry, or to replace one.
// The guard does not see the call end, so the entry is waited for in the background.
func Creating(root, name string, replaces bool) error {
	recordsMu.Lock()
	defer recordsMu.Unlock()
	claim := pending
	if replaces {
		old, _ := inode(filepath.Join(syspaths.Shm, name))
		claim += old
	}
	if err := errors.Join(os.MkdirAll(records(root), 0o700), writeClaim(root, name, claim)); err != nil {
		return err
	}
	awaited[entry{root, name}] = true
	go func() {
		start := time.Now()
		for !settle(root, name, time.Since(start) > creationTime) {
			time.Sleep(50*time.Microsecond + time.Since(start)/4)
		}
	}()
	return nil
}

// settle puts the entry's inode in place of a pending claim, once there is a new entry or if this is the last try.
// It reports whether the wait is over.
func settle(root, name string, last bool) bool {
	recordsMu.Lock()
	defer recordsMu.Unlock()
	old, waits := strings.CutPrefix(readClaim(root, name), pending)
	if !waits {
		delete(awaited, entry{root, name})
		return true
	}
	now, _ := inode(filepath.Join(syspaths.Shm, name))
	if !last && (now == "" || now == old) {
		return false
	}
	_ = writeClaim(root, name, now) // Owns also limits a claim that stays pending
	delete(awaited, entry{root, name})
	return true
}

// SettleAll ends every wait of this process, whose tree is gone and so creates nothing more. A claim that stayed
// pending would take whatever someone else then puts under that name for the root's.
func SettleAll() {
	recordsMu.Lock()
	entries := slices.Collect(maps.Keys(awaited))
	recordsMu.Unlock()
	for _, e := range entries {
		settle(e.root, e.name, true)
	}
}

// Removing records that a process is about to remove an entry. The claim ends with the inode, if the call succeeds.
func Removing(root, name string) { settle(root, name, true) }

// Owns reports whether a process of the root has created an entry.
func Owns(root, name string) bool {
	claim := readClaim(root, name)
	now, born := inode(filepath.Join(syspaths.Shm, name))
	if !strings.HasPrefix(claim, pending) {
		return claim != "" && claim == now
	}
	// The entry is very new, or the guard ended before it saw it.
	info, err := os.Stat(filepath.Join(records(root), name))
	return err == nil && born.Before(info.ModTime().Add(creationTime))
}

// RemoveAll removes the entries of a root.
func RemoveAll(root string) (err error) {
	entries, _ := os.ReadDir(records(root)) // most roots have none
	for _, entry := range entries {
		if Owns(root, entry.Name()) {
			err = errors.Join(err, tree.Remove(filepath.Join(syspaths.Shm, entry.Name())))
		}
	}
	return err
}
