// Package password keeps the passwords of services, writes them in the forms that servers and clients read, and hides
// them in messages.
package password

import (
	"context"
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // PostgreSQL's old format
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // MySQL's format
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// randomLength is the length of a random password, which has 130 bits.
const randomLength = 26

// Load returns the random password that an app has in a checkout. The first call makes it.
func Load(ctx context.Context, base root.Base, checkout, app string) (string, error) {
	cache, err := base.OpenCache(ctx, checkout, root.Passwords, app)
	if err != nil {
		return "", err
	}
	defer cache.Close()
	unlock, err := cache.LockForWriting(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(cache.Path, "password")
	if stored, err := os.ReadFile(path); err == nil && len(stored) == randomLength {
		return string(stored), nil
	}
	password := rand.Text()[:randomLength]
	return password, os.WriteFile(path, []byte(password), 0o600)
}

// Forms returns a password in each form that a service's settings can name. For an empty password all are empty,
// except the digest, which is for a server that always needs a key.
//
// The hashes are not stretched, because that would slow every connection and add nothing to a random password.
func Forms(password string) map[string]string {
	forms := map[string]string{
		"PASSWORD":           password,
		"PASSWORD_URL":       escape(password),
		"PASSWORD_QUOTED":    `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password) + `"`,
		"PASSWORD_POSTGRES":  scramVerifier(password),
		"PASSWORD_MD5":       md5Hash(password),
		"PASSWORD_MYSQL":     mysqlHash(password),
		"PASSWORD_MOSQUITTO": mosquittoHash(password),
	}
	if password == "" {
		for name := range forms {
			forms[name] = ""
		}
	}
	forms["PASSWORD_SHA256"] = digest(password)
	return forms
}

func digest(password string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(password))) }

// escape leaves only the characters that have no meaning anywhere in a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

var encode = base64.StdEncoding.EncodeToString

// scramVerifier is what PostgreSQL stores, with one iteration. PostgreSQL normalises a password outside ASCII before it
// hashes it, so such a password is left for it to hash.
func scramVerifier(password string) string {
	if strings.ContainsFunc(password, func(r rune) bool { return r > unicode.MaxASCII }) {
		return password
	}
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	salt := rand.Text()[:16]
	salted := sign([]byte(password), salt+"\x00\x00\x00\x01")
	stored := sha256.Sum256(sign(salted, "Client Key"))
	server := sign(salted, "Server Key")
	return fmt.Sprintf("SCRAM-SHA-256$1:%s$%s:%s", encode([]byte(salt)), encode(stored[:]), encode(server))
}

// md5Hash is PostgreSQL's old format, for the account postgres.
func md5Hash(password string) string {
	return fmt.Sprintf("md5%x", md5.Sum([]byte(password+"postgres"))) //nolint:gosec // PostgreSQL's old format
}

func mysqlHash(password string) string {
	once := sha1.Sum([]byte(password))           //nolint:gosec // MySQL's format
	return fmt.Sprintf("*%X", sha1.Sum(once[:])) //nolint:gosec // MySQL's format
}

func mosquittoHash(password string) string {
	salt := rand.Text()[:12]
	sum := sha512.Sum512([]byte(password + salt))
	return "$6$" + encode([]byte(salt)) + "$" + encode(sum[:])
}

// Hide masks an app's password in all output from now on. A short one, such as postgres, is also an ordinary word.
// It can only have come from the configuration, and is left alone.
func Hide(app, password string) {
	const shortest = 12
	if len(password) >= shortest {
		mask.Add(environ.Name(app)+"_PASSWORD", password)
		mask.Add(environ.Name(app)+"_PASSWORD", escape(password))
		mask.Add(environ.Name(app)+"_PASSWORD", digest(password))
	}
}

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
