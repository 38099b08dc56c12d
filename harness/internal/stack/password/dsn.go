package password

import (
	"fmt"
	"strings"
)

// AddToDSN returns a DSN, whose variables are not expanded yet, that logs in as user with the password. It knows URLs
// and the form of Go's MySQL driver. query is a parameter that the login needs, or "".
//
// A DSN that names $PASSWORD, or that has another user with a password, stays as it is.
func AddToDSN(dsn, user, query string) (string, error) {
	if strings.Contains(dsn, "$PASSWORD") || strings.Contains(dsn, "${PASSWORD") {
		return dsn, nil
	}
	const orNone = `, or set password: "" for a server that any user of the machine can use`
	scheme, rest, isURL := strings.Cut(dsn, "://")
	prefix, variable := scheme+"://", "${PASSWORD_URL}"
	if !isURL {
		prefix, rest, variable = "", dsn, "${PASSWORD}"
	}
	if isURL && strings.Contains(scheme, ":") || !isURL && !strings.Contains(dsn, "tcp(") {
		return "", fmt.Errorf("this form has no known place for the password; write $PASSWORD in it, or "+
			"$PASSWORD_URL in a URL%s", orNone)
	}
	authority := rest[:strings.IndexAny(rest+"/", "/?")]
	at := strings.LastIndexByte(authority, '@')
	name, _, hasPassword := strings.Cut(authority[:max(at, 0)], ":")
	switch isOther := name != "" && name != user; {
	case isOther && hasPassword:
		return dsn, nil
	case isOther:
		return "", fmt.Errorf("only %s has a password; give %s one, and write it here%s", user, name, orNone)
	case hasPassword:
		return "", fmt.Errorf("the key password sets the password of %s; remove it here%s", user, orNone)
	}
	dsn = prefix + user + ":" + variable + "@" + rest[at+1:]
	switch {
	case query == "":
		return dsn, nil
	case strings.Contains(dsn, "?"):
		return dsn + "&" + query, nil
	case !strings.Contains(rest, "/"):
		dsn += "/"
	}
	return dsn + "?" + query, nil
}
