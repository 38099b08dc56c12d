package app

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/stack/installed"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// initCommand returns an init command. That of a service is fitted to the installed version and to the account.
func (a *App) initCommand(c plan.Command) (command.Cmd, error) {
	cmd, software := a.setupCommand(c), a.Plan.Software
	if a.Plan.Login == nil || !a.Plan.Login.Starts(c) {
		return cmd, nil
	}
	if a.Plan.HasPassword() && software.OldBefore > 0 {
		major, _, _ := strings.Cut(software.Package.Version(installed.Install{Programs: cmd.Args}), ".")
		if number, err := strconv.Atoi(major); err == nil && number < software.OldBefore {
			if err := a.writeLogin(software.OldLoginFiles); err != nil {
				return cmd, err
			}
		}
	}
	return cmd, a.lendAccount(&cmd)
}

// lendAccount gives a command an entry in the user database if the caller has none, as under `docker run --user`.
// PostgreSQL's initdb refuses to run without one. It takes the library nss_wrapper, and does nothing without that.
func (a *App) lendAccount(cmd *command.Cmd) error {
	uid, gid := os.Geteuid(), os.Getegid()
	if runtime.GOOS != "linux" || cmd.User != nil {
		return nil
	}
	if _, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return nil
	}
	const library = "libnss_wrapper.so"
	if len(slices.Concat(fspath.Expand("/usr/lib*/"+library), fspath.Expand("/usr/lib/*/"+library))) == 0 {
		return nil
	}
	cmd.Env = append(cmd.Env, "LD_PRELOAD="+library)
	for name, entry := range map[string]string{
		"PASSWD": fmt.Sprintf("scratch:x:%d:%d::/nonexistent:/bin/sh\n", uid, gid),
		"GROUP":  fmt.Sprintf("scratch:x:%d:\n", gid),
	} {
		path := filepath.Join(a.Box.Private(loginDir), name)
		if err := os.WriteFile(path, []byte(entry), 0o600); err != nil {
			return err
		}
		cmd.Env = append(cmd.Env, "NSS_WRAPPER_"+name+"="+path)
	}
	return nil
}
