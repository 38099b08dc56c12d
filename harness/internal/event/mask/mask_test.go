package mask

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func only(t *testing.T, values ...string) {
	t.Helper()
	known.values, known.forms = nil, nil
	for _, value := range values {
		Add("NAME", value)
	}
}

func TestValuesAreMaskedHoweverTheTextIsCut(t *testing.T) {
	for _, c := range []struct{ values, text, want string }{
		{"s3cr3t-token", "a=xs3cr3t-tokenx s3cr3t-", "a=x***x s3cr3t-"},
		{"1|off|true|False|", "1 off true False", "1 off true False"},
		{"test", "test: latest tests (test)", "***: latest tests (***)"},
		{"abcdefgh|efghijkl", "-abcdefghijkl-", "-***-"},
		{"first line\r\n  second line\n}", "> first line\n> second line\n> }", "> ***\n> ***\n> }"},
		{"ab\ncd", "x ab\ncd y", "x *** y"},
		{`say "p@ss"`, `"say \"p@ss\"" ?q=say+%22p%40ss%22`, `"***" ?q=***`},
		{"postgres://me:hunter2@db/x", "postgres://me:hunter2@db/x, password hunter2", "***, password ***"},
	} {
		only(t, strings.Split(c.values, "|")...)
		assert.Equal(t, c.want, Text(c.text))
		for size := 1; size <= len(c.text); size++ {
			var out strings.Builder
			w := Writer{To: &out}
			for rest := c.text; rest != ""; rest = rest[min(size, len(rest)):] {
				_, err := w.Write([]byte(rest[:min(size, len(rest))]))
				require.NoError(t, err)
			}
			require.NoError(t, w.Flush())
			assert.Equal(t, c.want, out.String(), "in pieces of %d", size)
		}
	}
}

func TestAValueThatAnOffsetCutsIsMasked(t *testing.T) {
	only(t, "s3cr3t-token")
	assert.Equal(t, "*** end", From("a s3cr3t-token end", 6))
}

func TestASettingNamesTheVariable(t *testing.T) {
	only(t, "/no/such/agent")
	assert.Equal(t, "${NAME}/socket", Setting("/no/such/agent/socket"))
}

func TestOnlyAPathOnThisMachineStaysReadable(t *testing.T) {
	dir := t.TempDir()
	only(t, dir+"/x", "/b64+s3cr3t", "/b64/s3cr3t")
	assert.Equal(t, dir+"/x *** ***", Text(dir+"/x /b64+s3cr3t /b64/s3cr3t"))
}

func TestThePasswordInAnyKindOfDSNIsMasked(t *testing.T) {
	for dsn, password := range map[string]string{
		"root:first-secret@tcp(db:3306)/shop":    "first-secret",
		"host=db password=second-secret user=me": "second-secret",
		"host=db password='third secret'":        "third secret",
		"Server=db;Pwd=fourth-secret;":           "fourth-secret",
		"fifth&secret":                           `fifth\u0026secret`,
	} {
		assert.Contains(t, formsOf(dsn), password)
	}
}
