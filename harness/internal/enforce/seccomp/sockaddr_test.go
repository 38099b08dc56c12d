package seccomp

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func raw(family uint16, rest string) []byte { return append(native.AppendUint16(nil, family), rest...) }

func TestSocketAddressesAreRead(t *testing.T) {
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	for want, bytes := range map[string][]byte{
		"127.0.0.1:5432": raw(familyIPv4, "\x15\x38\x7f\x00\x00\x01"+zeros(8)),
		"10.0.0.1:53":    raw(familyNone, "\x00\x35\x0a\x00\x00\x01"+zeros(8)),
		"[::1]:80":       raw(familyIPv6, "\x00\x50"+zeros(19)+"\x01"),
		"/run/x.sock":    raw(familyUnix, "/run/x.sock\x00junk"),
		"@a\x00b":        raw(familyUnix, "\x00a\x00b"),
		"@":              raw(familyUnix, ""),
	} {
		a, ok := parseSockaddr(bytes)
		assert.True(t, ok, want)
		if a.socket != "" {
			assert.Equal(t, want, a.socket)
		} else {
			assert.Equal(t, want, a.addr.String())
		}
	}
}

func FuzzAnAddressThatIsAcceptedCanBeJudged(f *testing.F) {
	f.Add(raw(familyIPv4, "\x00\x50"))
	f.Add(raw(familyIPv6, strings.Repeat("\xff", 26)))
	f.Add(raw(familyUnix, strings.Repeat("a", 126)))
	f.Fuzz(func(t *testing.T, bytes []byte) {
		switch a, ok := parseSockaddr(bytes); {
		case ok && (a.family == familyIPv4 || a.family == familyIPv6):
			assert.True(t, a.addr.IsValid())
		case ok && a.family == familyUnix:
			assert.NotEmpty(t, a.socket)
			assert.LessOrEqual(t, len(a.socket), 108)
		}
	})
}
