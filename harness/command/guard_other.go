//go:build !linux

package command

import (
	"context"
	"errors"
)

const needsLinux = "the kernel guard needs Linux"

func landlockABI() int { return 0 }

func tryKernel(context.Context) error { return errors.New(needsLinux) }
