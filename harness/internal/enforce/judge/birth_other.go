//go:build !linux && !darwin && !windows

package judge

import "time"

func birthOf(string) time.Time { return time.Time{} }
