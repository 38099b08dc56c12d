package sandbox

import (
	"errors"

	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// StepError is a failure to set something up that no setting caused. Step is for harness.AppError.
type StepError struct {
	Step string
	Err  error
}

func (e *StepError) Error() string { return e.Err.Error() }

func (e *StepError) Unwrap() error { return e.Err }

// During makes a StepError of err, unless it is nil or a setting caused it.
func During(step string, err error) error {
	if err == nil || errors.As(err, new(*keyerr.Error)) {
		return err
	}
	return &StepError{Step: step, Err: err}
}
