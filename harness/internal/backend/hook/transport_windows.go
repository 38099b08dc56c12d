package hook

import (
	"errors"
	"io"
)

func listen(string, func(io.ReadWriteCloser)) (stop func(), err error) {
	return nil, errors.ErrUnsupported
}
