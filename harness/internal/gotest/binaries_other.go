//go:build !linux && !darwin

package gotest

// linkerFlags keeps no binaries on a system that may lack /bin/sh.
func linkerFlags() []string { return nil }
