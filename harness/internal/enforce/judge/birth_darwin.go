package judge

import (
	"time"

	"golang.org/x/sys/unix"
)

func birthOf(path string) time.Time {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return time.Time{}
	}
	return time.Unix(st.Btim.Unix())
}
