package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// OwnTag is the tag that this process has inherited.
func OwnTag() Tag {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) != nil {
		return 0
	}
	return Tag(limit.Cur)
}

// ApplyToSelf tags this process and all that it starts. If the hard limit is finite, the tag does not fit and
// nothing changes. Only the supervisor can then end the process tree.
func (t Tag) ApplyToSelf() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = uint64(t)
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
}

// End kills the processes that have the tag, and counts them.
func (t Tag) End() (int, error) {
	ended := map[int]bool{}
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		pids, err := Numbers("/proc")
		if err != nil {
			return len(ended), fmt.Errorf("list processes: %w", err)
		}
		var alive []int
		for _, pid := range pids {
			if pid != os.Getpid() && t.CarriedBy(pid) {
				t.kill(pid)
				ended[pid] = true
				alive = append(alive, pid)
			}
		}
		if len(alive) == 0 {
			return len(ended), nil
		}
		if time.Now().After(deadline) {
			return len(ended) - len(alive), fmt.Errorf("processes %v outlived KILL", alive)
		}
	}
}

func (t Tag) kill(pid int) {
	// The id may have been reused. The handle always refers to the same process, so check the tag again after opening
	// the handle.
	p, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if t.CarriedBy(pid) {
		_ = p.Kill() // End checks that it worked
	}
	_ = p.Release()
}

// CarriedBy reports whether a living process has the tag.
func (t Tag) CarriedBy(pid int) bool {
	data, _ := os.ReadFile(Path(pid, "limits"))
	_, rest, _ := strings.Cut(string(data), "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	n, err := strconv.ParseUint(soft, 10, 64)
	if err != nil || !t.covers(Tag(n)) {
		return false
	}
	info, ok := Stat(pid)
	return ok && !info.Zombie
}
