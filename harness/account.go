package harness

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// An account is who an app runs as. Nil means the caller.
type account struct {
	entry *user.User
	ids   command.User
}

func findAccount(name string) (*account, error) {
	if name == "" || os.Geteuid() != 0 {
		return nil, nil
	}
	entry, err := user.Lookup(name)
	if _, notNumber := strconv.Atoi(name); err != nil && notNumber == nil {
		entry, err = user.LookupId(name)
	}
	if err != nil {
		return nil, keyerr.At(fmt.Errorf("find the account %q: %w; name one that exists, such as nobody", name, err), "user")
	}
	c := &account{entry: entry}
	if c.ids.UID, err = strconv.Atoi(entry.Uid); err == nil {
		c.ids.GID, err = strconv.Atoi(entry.Gid)
	}
	groups, _ := entry.GroupIds() // without them it only has fewer rights
	for _, group := range groups {
		if id, err := strconv.Atoi(group); err == nil {
			c.ids.Groups = append(c.ids.Groups, id)
		}
	}
	return c, keyerr.At(err, "user")
}

func (c *account) user() *user.User {
	if c == nil {
		return nil
	}
	return c.entry
}

func (c *account) credentials() *command.User {
	if c == nil {
		return nil
	}
	return &c.ids
}

// give hands folders that the harness made to the account.
func (c *account) give(paths ...string) error {
	if c == nil {
		return nil
	}
	for _, path := range paths {
		if err := tree.Chown(path, c.ids.UID, c.ids.GID, root.Private); err != nil {
			return fmt.Errorf("give %s to %s: %w", path, c.entry.Username, err)
		}
	}
	return nil
}

// canReach explains what the app would report as a bare "permission denied".
func (c *account) canReach(base string) error {
	if c == nil || c.ids.UID == 0 {
		return nil
	}
	for dir := base; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o011 == 0 && !tree.Owns(c.ids.UID, info) {
			return keyerr.At(fmt.Errorf("%s cannot pass through %s to its root; run chmod o+x on it, or choose another SCRATCH_BASE", c.entry.Username, dir), "user")
		}
	}
	return nil
}
