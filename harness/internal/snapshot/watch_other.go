//go:build !linux

package snapshot

// A writerWatch knows nothing on this system.
type writerWatch struct{}

func newWriterWatch() *writerWatch { return nil }

func (*writerWatch) start(string, *savedTree) {}

func (*writerWatch) written() (paths map[string]bool, complete bool) { return nil, false }

func (*writerWatch) close() {}
