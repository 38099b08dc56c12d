package display

import (
	"bytes"
	"encoding/binary"
	"image/color"
	"image/png"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScreenIsConvertedOnlyIfItIsWhole(t *testing.T) {
	h := xwdHeader{
		Size: 100, Colours: 1, Width: 1, Height: 2, BytesPerLine: 8, ByteOrder: 1,
		BitsPerPixel: 32, RedMask: 0xff0000, GreenMask: 0xff00, BlueMask: 0xff,
	}
	file := make([]byte, 112)
	_, err := binary.Encode(file, binary.BigEndian, h)
	require.NoError(t, err)
	file = append(file, 0, 1, 2, 3, 9, 9, 9, 9, 0, 4, 5, 6, 9, 9, 9, 9)

	converted, err := toPNG(file)
	require.NoError(t, err)
	picture, err := png.Decode(bytes.NewReader(converted))
	require.NoError(t, err)
	assert.Equal(t, color.RGBA{4, 5, 6, 0xff}, picture.At(0, 1))
	for size := range file {
		_, err := toPNG(file[:size])
		assert.Error(t, err, size)
	}
}
