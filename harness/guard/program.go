package guard

// AnyDigest stands for the digest of a program that the tests build, which differs from build to build.
const AnyDigest = "any"

// Program is one rule of the inventory of programs that tests may start.
type Program struct {
	// Name is the rule's key under `programs`.
	Name string `json:"name"`
	// Run is the whole argument shape: literal words, <any>, <fixture>,
	// <source>, and last <rest>. The first three placeholders may follow a
	// literal prefix, as in --out=<fixture>. A word that starts with a
	// backslash is literal, without that backslash. The first word may be AnyProgram.
	Run []string `json:"run"`
	// SHA256 pins the program's bytes. It is AnyDigest for a program that the tests build.
	SHA256 string `json:"sha256,omitempty"`
	// Pins maps the scripts and modules that it loads to their digests. The key
	// <fixture> pins every argument that matches that placeholder.
	Pins map[string]string `json:"pins,omitempty"`
	// From names the rules whose programs may start it, or "tests".
	// Empty means the tests.
	From []string `json:"from,omitempty"`
	// AnyChildren lets it start any program that Standard would (`children: any`).
	AnyChildren bool `json:"anyChildren,omitempty"`
	// AnyDescriptors lets it inherit more than the standard three
	// (`descriptors: any`).
	AnyDescriptors bool `json:"anyDescriptors,omitempty"`
	// Pass lists the test's variables that it may see; "*" means all.
	Pass []string `json:"pass,omitempty"`
}
