package fspath

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWindowsAbs(t *testing.T) {
	const local, shared = `C:\root\app`, `\\server\share\app`
	for _, c := range []struct{ dir, name, want string }{
		{local, ``, local},
		{local, `data/x`, `C:\root\app\data\x`},
		{local, `link\..\x`, `C:\root\app\x`},
		{local, `..\..\..\x`, `C:\x`},
		{local, `\users\dev\x`, `C:\users\dev\x`},
		{local, `/users/dev/x`, `C:\users\dev\x`},
		{local, `c:x`, `C:\root\app\x`},
		{local, `c:..\..\users`, `C:\users`},
		{local, `D:x`, `D:\x`},
		{local, `D:/x/`, `D:\x`},
		{local, `\\?\C:\root\x`, `C:\root\x`},
		{local, `\\.\C:\root\x`, `C:\root\x`},
		{local, `//?/C:/root/x`, `C:\root\x`},
		{local, `\??\C:\users\dev`, `C:\users\dev`},
		{local, `\\?\unc\server\share\x`, `\\server\share\x`},
		{local, `\\server\share\..\x`, `\\server\share\x`},
		{local, `\\.\pipe\app`, `\\.\pipe\app`},
		{local, `\??\Volume{1}\x`, `\\?\Volume{1}\x`},
		{shared, `\x`, `\\server\share\x`},
		{shared, `x`, `\\server\share\app\x`},
		{`\\?\` + local, `x`, `C:\root\app\x`},
		{``, `C:\x`, `C:\x`},
	} {
		assert.Equal(t, c.want, windowsAbs(c.dir, c.name), "%s from %s", c.name, c.dir)
	}
}
