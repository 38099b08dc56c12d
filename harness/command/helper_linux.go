package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
)

// The helper is a copy of this binary that confines its main thread and then
// becomes the program. The supervisor cannot fork from a confined thread of its
// own: that hangs at GOMAXPROCS=1 and during a collection.
const helperRole = "guard"

func init() {
	reexec.Play(helperRole, func([]string) (int, error) {
		line := os.NewFile(lineFD, "line")
		unix.CloseOnExec(lineFD)
		if err := confine(line); err != nil {
			_, _ = line.WriteString(err.Error())
			return 1, nil
		}
		return 0, nil
	})
}

// mission is what the helper is to do. Without a Path it only tries the filter.
type mission struct {
	filter    bool
	traps     enforce.Traps
	user      *User
	path      string
	args, env []string
}

// encode uses zero bytes, which no word can hold; gob would add to every start.
func (m mission) encode() []byte {
	var ids []string
	if m.user != nil {
		for _, id := range append([]int{m.user.UID, m.user.GID}, m.user.Groups...) {
			ids = append(ids, strconv.Itoa(id))
		}
	}
	head := []string{strconv.FormatBool(m.filter), strconv.Itoa(int(m.traps)), strings.Join(ids, " "), m.path, strconv.Itoa(len(m.args))}
	return []byte(strings.Join(slices.Concat(head, m.args, m.env, []string{"."}), "\x00"))
}

func decodeMission(data []byte) (m mission, err error) {
	words := strings.Split(string(data), "\x00")
	number := func(text string) int { n, _ := strconv.Atoi(text); return n }
	if len(words) < 6 || len(words) < 6+number(words[4]) || words[len(words)-1] != "." {
		return m, errors.New("the supervisor has died")
	}
	m = mission{filter: words[0] == "true", traps: enforce.Traps(number(words[1])), path: words[3]}
	if ids := strings.Fields(words[2]); len(ids) >= 2 {
		m.user = &User{UID: number(ids[0]), GID: number(ids[1])}
		for _, id := range ids[2:] {
			m.user.Groups = append(m.user.Groups, number(id))
		}
	}
	m.args, m.env = words[5:5+number(words[4])], words[5+number(words[4]):len(words)-1]
	return m, nil
}

func confine(line *os.File) error {
	_, ruleset, err := receiveFile(line)
	if err != nil {
		return err
	}
	data, _ := io.ReadAll(line)
	m, err := decodeMission(data)
	if err != nil {
		return err
	}
	if m.user != nil {
		if err := become(m.user); err != nil {
			return err
		}
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) // lost with the old account
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	if ruleset >= 0 {
		if err := enforce.Restrict(ruleset); err != nil {
			return err
		}
	}
	if m.filter {
		if err := enforce.Filter(m.traps, lineFD); err != nil {
			return err
		}
	}
	if m.path == "" {
		_, err := unix.Openat(unix.AT_FDCWD, enforce.TrialPath, unix.O_RDONLY, 0)
		return err
	}
	return explainExec(syscall.Exec(m.path, m.args, m.env))
}

func become(u *User) error {
	err := syscall.Setgroups(u.Groups)
	if err == nil {
		err = syscall.Setgid(u.GID)
	}
	if err == nil {
		err = syscall.Setuid(u.UID)
	}
	if err != nil {
		return fmt.Errorf("become user %d: %w", u.UID, err)
	}
	return nil
}

// receiveFile reads one byte, or none at the end, and the descriptor that came with it, or -1.
func receiveFile(line *os.File) (data []byte, fd int, err error) {
	data, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	for {
		n, controlSize, flags, _, err := unix.Recvmsg(int(line.Fd()), data, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, -1, fmt.Errorf("receive a descriptor: %w", err)
		case flags&unix.MSG_CTRUNC != 0:
			return nil, -1, fmt.Errorf("receive a descriptor: %w", unix.EMFILE)
		}
		if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) == 1 {
			if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
				return data[:n], fds[0], nil
			}
		}
		return data[:n], -1, nil
	}
}
