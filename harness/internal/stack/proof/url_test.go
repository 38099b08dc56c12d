package proof

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithoutSchemeOnWindows(t *testing.T) {
	for text, want := range map[string]string{
		`C:\x`:                       `C:\x`,
		`C:/x`:                       `C:/x`,
		`\\?\C:\x`:                   `\\?\C:\x`,
		`file:///C:/a%20b`:           `C:/a b`,
		`file:///c%3A/x`:             `c:/x`,
		`file://C:/x`:                `C:/x`,
		`file://localhost/C:/x`:      `C:/x`,
		`file://server/share/x`:      `//server/share/x`,
		`file:///users/dev`:          `/users/dev`,
		`sqlite:///C:\x.db`:          `C:\x.db`,
		`jdbc:sqlite:C:\users\x.db`:  `C:\users\x.db`,
		`jdbc:h2:file:\users\dev\db`: `\users\dev\db`,
		`sqlite://data/x.db`:         `sqlite://data/x.db`,
	} {
		assert.Equal(t, want, withoutScheme(text, true), text)
	}
	assert.Equal(t, "/C:/x", withoutScheme("file:///C:/x", false))
}
