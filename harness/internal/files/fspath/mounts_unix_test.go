//go:build unix

package fspath

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOtherNamesOfADirectory(t *testing.T) {
	const system = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 8:2 /@home /home rw shared:1 - btrfs /dev/sda2 rw\n"
	for name, c := range map[string]struct {
		mounts string
		want   []HomePart
	}{
		"none":           {"3 1 8:2 /@other /srv rw - btrfs /dev/sda2 rw\n", nil},
		"another disk":   {"3 1 8:3 /@home /srv rw - btrfs /dev/sda3 rw\n", nil},
		"the whole disk": {"3 1 8:2 / /pool rw - btrfs x rw\n", []HomePart{{"/pool/@home/dev", "/home/dev", false}}},
		"a part": {
			`3 1 8:2 /@home/dev/my\040notes /a\040b rw - btrfs x rw` + "\n",
			[]HomePart{{"/a b", "/home/dev/my notes", false}},
		},
		"a mount in it": {
			"3 2 8:1 /srv/db /home/dev/db rw - ext4 x rw\n", []HomePart{{"/srv/db", "/home/dev/db", false}},
		},
		"a covered one": {"3 1 8:2 /@home/dev /mnt rw - btrfs x rw\n4 3 0:9 / /mnt rw - tmpfs tmpfs rw\n", nil},
		"covered above": {"3 1 8:2 /@home/dev /mnt/x rw - btrfs x rw\n4 1 0:9 / /mnt rw - tmpfs tmpfs rw\n", nil},
		"two exports":   {"3 2 0:5 / /home rw - nfs4 nas:/home rw\n4 1 0:5 / /data rw - nfs4 nas:/data rw\n", nil},
	} {
		assert.Equal(t, c.want, parseMounts(system+c.mounts).otherNames("/home/dev"), name)
	}
}
