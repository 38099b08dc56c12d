package expand

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATemplateLeavesLiteralNamesAlone(t *testing.T) {
	lookup := func(name string) (string, bool) { return "80", name == "PORT" || name == "HOME" }
	for _, c := range []struct{ literal, text, want string }{
		{"host uri", "$host:$PORT${uri}x $$host", "$host:80${uri}x $host"},
		{"HOME", "$HOME ${HOME:-$PORT}", "$HOME ${HOME:-80}"},
		{"*", "$all $PORT ${PORT} $$ $$PORT $1", "$all 80 80 $$ $$PORT $1"},
		{"*", "${a.b} ${PORT.x} ${X:-y} ${ $", "${a.b} ${PORT.x} ${X:-y} ${ $"},
		{"* HOME", "$HOME $PORT", "$HOME 80"},
	} {
		got, err := Template(c.text, lookup, strings.Fields(c.literal))
		assert.NoError(t, err, c.text)
		assert.Equal(t, c.want, got)
	}
	_, err := Template("$host $hots", lookup, []string{"host"})
	assert.ErrorContains(t, err, "unknown variable $hots")
}
