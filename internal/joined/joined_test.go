package joined

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSplitFlattensJoinsAndKeepsAWrappedErrorWhole(t *testing.T) {
	a, b := errors.New("a"), errors.New("b")
	wrapped := fmt.Errorf("while stopping: %w", errors.Join(a, b))
	assert.Equal(t, []error{a, b, wrapped}, Split(errors.Join(a, errors.Join(b, wrapped))))
	assert.Empty(t, Split(nil))
}

func TestMapDropsWhatIsReplacedByNil(t *testing.T) {
	a, b := errors.New("a"), errors.New("b")
	withoutA := func(err error) error {
		if errors.Is(err, a) {
			return nil
		}
		return err
	}
	assert.EqualError(t, Map(errors.Join(a, b), withoutA), "b")
	assert.NoError(t, Map(a, withoutA))
}
