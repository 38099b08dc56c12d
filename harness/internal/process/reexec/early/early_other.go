//go:build !linux

package early

// Outside Linux a copy still keeps its file, so an early exit is noticed. What it prints is not diverted.

func waitToBeKilled() {}

func startingDirOfLink() string { return "" }

func redirectOutput(uintptr) (restore func()) { return func() {} }
