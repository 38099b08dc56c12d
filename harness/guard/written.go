package guard

// Written is a file or folder that a test was allowed to create, and left behind.
type Written struct {
	// Path starts with ~/ for the scratch home, and is relative to the repo for the checkout.
	Path string `json:"path"`
	// Suite, Package, Test, File and Line say who wrote it, as in a Violation.
	Suite   string `json:"suite,omitempty"`
	Package string `json:"package,omitempty"`
	Test    string `json:"test,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
}
