//go:build covercopies

package main

import "github.com/scratchkit/scratchkit/harness/command"

func init() { command.PlayDeferredRole() }
