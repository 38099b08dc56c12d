package services

import (
	"slices"

	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Container says how the container images of a service are set up. Each key in the service's file is the name of its
// field in lower case.
//
// It is not for users: `scratch init` reads it to draft apps from a compose file.
type Container struct {
	// Images are the last elements of the images' names. Variants are images that add to the server or replace it,
	// whose tags are not its versions.
	Images, Variants []string
	// Commands are the words that start the server in a container, besides the names of its programs.
	Commands []string
	// Port is where the server listens in a container, if that is not its usual port.
	Port int
	// Settings maps the image's variables and the server's flags to database, username, password or port. The
	// file's key `image` is added to it.
	Settings map[string]string
	// Defaults are the image's values for those settings. $username stands for that setting.
	Defaults map[string]string
	// Options is a regular expression for the start of each option that may go into args as it is. It must match no
	// option that names an address or an account.
	Options string
	// Seeds is the directory from which the image loads SQL files.
	Seeds string
	// Account says how the account of `username` differs from the image's.
	Account string
	// Drivers is the service that lists the client libraries, if this one does not.
	Drivers string
}

// Image is a container image for which there is a service. Like [Container], it is not for users.
type Image struct {
	Service Service
	// Version is the major version in the image's tag, or "".
	Version string
	// IsVariant is set for one of [Container.Variants].
	IsVariant bool
}

var (
	imageName    = lazy.Regexp(`([^/:@]*)(?::([^/@]*))?(?:@.*)?$`)
	majorVersion = lazy.Regexp(`^v?(\d+)(?:[.-]|$)`)
)

// LookupImage finds the service for a name such as docker.io/library/postgres:17.2-alpine.
func LookupImage(image string) (Image, bool) {
	parts := imageName().FindStringSubmatch(image)
	for _, name := range Names() {
		switch s, _ := Lookup(name); {
		case parts == nil:
		case slices.Contains(s.Container.Variants, parts[1]):
			return Image{Service: s, IsVariant: true}, true
		case slices.Contains(s.Container.Images, parts[1]):
			found := Image{Service: s}
			if version := majorVersion().FindStringSubmatch(parts[2]); version != nil {
				found.Version = version[1]
			}
			return found, true
		}
	}
	return Image{}, false
}
