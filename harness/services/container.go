package services

// Container says how the container images of a service are set up. Each key in the service's file is the name of its
// field in lower case.
//
// It is not for users: `scratch init` reads it to draft apps from a compose file.
type Container struct {
	// Images are the last elements of the images' names. Variants are images that add to the server or replace it,
	// whose tags are not its versions.
	Images, Variants []string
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
