//go:build unix

package syspaths

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAccountDatabasesAreReadableButNotTheSecretsBesideThem(t *testing.T) {
	for path, want := range map[string]bool{
		"/run/systemd/userdb":         true,
		"/run/userdb/dev.group":       true,
		"/run/host/userdb":            true,
		"/var/lib/sss/mc/initgroups":  true,
		"/var/lib/extrausers/group":   true,
		"/etc/group.cache.ixgid":      true,
		"/var/lib/sss/secrets":        false,
		"/var/lib/sss/db/cache.ldb":   false,
		"/var/lib/extrausers/shadow":  false,
		"/var/lib/misc/shadow.db":     false,
		"/etc/shadow.cache":           false,
		"/etc/sssd/sssd.conf":         false,
		"/run/systemd/journal/stdout": false,
	} {
		assert.Equal(t, want, Readable(path), path)
	}
}
