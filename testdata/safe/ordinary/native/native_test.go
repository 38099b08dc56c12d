//go:build cgo

package native

import (
	"os"
	"testing"
)

func TestReadsSource(t *testing.T) {
	if !Readable("native.go") {
		t.Error("cannot read its own source")
	}
}

func TestReadsGivenFile(t *testing.T) {
	if file := os.Getenv("FILE"); file != "" {
		t.Log("readable:", Readable(file))
	}
}
