package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// Account is the user account that guarded commands run as. A nil Account means the caller's.
type Account struct {
	entry *user.User
	ids   command.User
}

// FindAccount looks up an account by name or user id. It returns nil unless the caller is root, because only root can
// change accounts.
func FindAccount(name string) (*Account, error) {
	if name == "" || os.Geteuid() != 0 {
		return nil, nil
	}
	entry, err := user.Lookup(name)
	if _, notNumber := strconv.Atoi(name); err != nil && notNumber == nil {
		entry, err = user.LookupId(name)
	}
	if err != nil {
		err = fmt.Errorf("find the account %q: %w; name one that exists, such as nobody", name, err)
		return nil, keyerr.At(err, "user")
	}
	a := &Account{entry: entry}
	if a.ids.UID, err = strconv.Atoi(entry.Uid); err == nil {
		a.ids.GID, err = strconv.Atoi(entry.Gid)
	}
	groups, _ := entry.GroupIds() // without its groups the account only has fewer rights
	for _, group := range groups {
		if id, err := strconv.Atoi(group); err == nil {
			a.ids.Groups = append(a.ids.Groups, id)
		}
	}
	return a, keyerr.At(err, "user")
}

func (a *Account) user() *user.User {
	if a == nil {
		return nil
	}
	return a.entry
}

func (a *Account) credentials() *command.User {
	if a == nil {
		return nil
	}
	return &a.ids
}

// Give makes the account the owner of directories that the harness made.
func (a *Account) Give(paths ...string) error {
	if a == nil {
		return nil
	}
	for _, path := range paths {
		err := tree.Chown(path, a.ids.UID, a.ids.GID, root.Private)
		if errors.Is(err, syscall.EINVAL) {
			err = fmt.Errorf("%w; this user namespace has no such account, so map more ids or do not run as root", err)
		}
		if err != nil {
			return fmt.Errorf("give %s to %s: %w", path, a.entry.Username, err)
		}
	}
	return nil
}

// canReach returns an error if the account cannot enter a directory above its root. The app itself would only report
// "permission denied".
func (a *Account) canReach(base, setting string) error {
	if a == nil || a.ids.UID == 0 {
		return nil
	}
	for dir := base; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o011 == 0 && !tree.Owns(a.ids.UID, info) {
			advice := "run chmod o+x on it, or choose another " + setting
			err := fmt.Errorf("%s cannot pass through %s to its root; %s", a.entry.Username, dir, advice)
			return keyerr.At(err, "user")
		}
	}
	return nil
}
