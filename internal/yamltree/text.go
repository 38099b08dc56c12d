package yamltree

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns data as UTF-8 with \n line ends and no byte order mark.
func decodeText(file string, data []byte) (string, error) {
	order := utf16Order(data)
	if order != nil && len(data)%2 != 0 {
		return "", errorf(file, 0, "looks like UTF-16 but has an odd number of bytes; save it as UTF-8")
	}
	text := newlines.Replace(strings.TrimPrefix(decode(data, order), byteOrderMark))

	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return "", errorf(file, number, "this line is not valid UTF-8; save the file as UTF-8")
		}
	}
	return text, nil
}

const byteOrderMark = "\uFEFF"

// decode reads UTF-16 in the given order, or UTF-8 if that is nil.
func decode(data []byte, order binary.ByteOrder) string {
	if order == nil {
		return string(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// encode is the reverse of decode.
func encode(text string, order binary.ByteOrder) []byte {
	if order == nil {
		return []byte(text)
	}
	data, _ := binary.Append(nil, order, utf16.Encode([]rune(text))) // it accepts every []uint16
	return data
}

// utf16Order returns nil for UTF-8. Without a mark, the first zero byte tells:
// YAML never holds a NUL, and its punctuation has a zero high byte in UTF-16.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return binary.BigEndian
	}
	zero := bytes.IndexByte(data, 0)
	switch {
	case zero < 0, bytes.Count(data, []byte{0}) < len(data)/4: // a stray NUL in UTF-8
		return nil
	case zero%2 == 1:
		return binary.LittleEndian
	}
	return binary.BigEndian
}
