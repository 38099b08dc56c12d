package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// SocketInode identifies the socket behind a descriptor; it is 0 for any other file.
func SocketInode(pid, fd int) (uint64, error) {
	link, err := os.Readlink(Path(pid, "fd/"+strconv.Itoa(fd)))
	number, ok := strings.CutPrefix(link, "socket:[")
	if err != nil || !ok {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
}

// HeldSockets gives the inodes of the sockets that the processes below pid have open.
func HeldSockets(pid int) map[uint64]bool { return socketsOf(Descendants(pid)) }

// TaggedSockets gives the inodes of the sockets that the processes with one of the tags have open.
func TaggedSockets(tags []Tag) map[uint64]bool {
	pids, _ := Numbers("/proc")
	return socketsOf(slices.DeleteFunc(pids, func(pid int) bool {
		return !slices.ContainsFunc(tags, func(t Tag) bool { return t.CarriedBy(pid) })
	}))
}

func socketsOf(pids []int) map[uint64]bool {
	held := map[uint64]bool{}
	for _, process := range pids {
		// If the descriptors cannot be listed, none of its sockets counts as held.
		fds, _ := Numbers(Path(process, "fd"))
		for _, fd := range fds {
			if inode, _ := SocketInode(process, fd); inode != 0 {
				held[inode] = true
			}
		}
	}
	return held
}
