package ports

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// listener names the process that listens on port, or only its user where /proc
// hides that user's descriptors. It returns "" if nothing is known.
func listener(ctx context.Context, port int) string {
	inode, uid := listeningSocket(port)
	if inode == "" {
		return ""
	}
	// Here and below, skip whatever cannot be read.
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		pid := p.Name()
		if ctx.Err() == nil && integer().MatchString(pid) && hasOpen(pid, "socket:["+inode+"]") {
			return fmt.Sprintf("%s (pid %s)", processName(pid), pid)
		}
	}
	return "a process of uid " + uid
}

func listeningSocket(port int) (inode, uid string) {
	const local, state, owner, node, listening = 1, 3, 7, 9, "0A"
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		data, _ := os.ReadFile(table)
		for line := range strings.Lines(string(data)) {
			f := strings.Fields(line)
			if len(f) > node && f[state] == listening && strings.HasSuffix(f[local], suffix) {
				return f[node], f[owner]
			}
		}
	}
	return "", ""
}

func hasOpen(pid, target string) bool {
	dir := "/proc/" + pid + "/fd/"
	descriptors, _ := os.ReadDir(dir)
	for _, fd := range descriptors {
		if link, _ := os.Readlink(dir + fd.Name()); link == target {
			return true
		}
	}
	return false
}

// processName leaves out the arguments, which may hold secrets.
func processName(pid string) string {
	name, _ := os.ReadFile("/proc/" + pid + "/comm")
	return sanitize(string(name))
}
