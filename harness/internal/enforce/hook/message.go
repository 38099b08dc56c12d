package hook

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"syscall"
)

// A message is one line of the protocol.
type message struct{ url.Values }

// parseMessage does not use url.ParseQuery, which refuses a semicolon and limits the length of a list.
func parseMessage(line string) (message, error) {
	m := message{url.Values{}}
	for field := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "&") {
		key, escaped, _ := strings.Cut(field, "=")
		value, err := url.QueryUnescape(escaped)
		if err != nil {
			return m, err
		}
		m.Add(key, value)
	}
	return m, nil
}

func (m message) isSet(key string) bool { return m.Get(key) == "1" }

// number is -1 if the key is missing.
func (m message) number(key string) int {
	n, err := strconv.Atoi(m.Get(key))
	if err != nil {
		return -1
	}
	return n
}

var errorNames = map[syscall.Errno]string{
	syscall.EPERM: "EPERM", syscall.ENOENT: "ENOENT", syscall.EEXIST: "EEXIST", syscall.EXDEV: "EXDEV",
	syscall.EISDIR: "EISDIR", syscall.ENOTDIR: "ENOTDIR", syscall.ELOOP: "ELOOP", syscall.EROFS: "EROFS",
	syscall.ENAMETOOLONG: "ENAMETOOLONG", syscall.EINVAL: "EINVAL", syscall.ECONNREFUSED: "ECONNREFUSED",
	syscall.EADDRINUSE: "EADDRINUSE", syscall.ENETUNREACH: "ENETUNREACH",
}

// answerFor spells the answer to a call that must fail with refusal, or that may go on for 0.
func answerFor(refusal syscall.Errno) string {
	if refusal == 0 {
		return ""
	}
	return "error=" + cmp.Or(errorNames[refusal], "EACCES") + "&errno=" + strconv.Itoa(int(refusal))
}
