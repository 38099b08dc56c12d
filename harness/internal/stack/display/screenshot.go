package display

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
)

// Screenshot returns the screen as a PNG file. The X server keeps its screen in a file, in the format XWD.
func (d *Display) Screenshot() ([]byte, error) {
	xwd, err := os.ReadFile(filepath.Join(d.Dir, "Xvfb_screen0"))
	if err != nil {
		return nil, err
	}
	return toPNG(xwd)
}

// xwdHeader is the start of an XWD file. The window's name and the colour table lie between it and the pixels.
type xwdHeader struct {
	Size, Version, Format, Depth, Width, Height, XOffset, ByteOrder uint32
	_                                                               [3]uint32
	BitsPerPixel, BytesPerLine, VisualClass                         uint32
	RedMask, GreenMask, BlueMask                                    uint32
	_                                                               [2]uint32
	Colours                                                         uint32
}

// toPNG converts an XWD file of the depth that Commands asks for.
func toPNG(f []byte) ([]byte, error) {
	var h xwdHeader
	if err := binary.Read(bytes.NewReader(f), binary.BigEndian, &h); err != nil {
		return nil, fmt.Errorf("read the header of the screen's file: %w", err)
	}
	if h.BitsPerPixel != 32 || h.RedMask != 0xff0000 || h.GreenMask != 0xff00 || h.BlueMask != 0xff {
		return nil, errors.New("the screen does not have 8 bits each of red, green and blue")
	}
	const colourSize = 12
	start, stride := uint64(h.Size)+uint64(h.Colours)*colourSize, uint64(h.BytesPerLine)
	if start > uint64(len(f)) || stride*uint64(h.Height) > uint64(len(f))-start || stride < 4*uint64(h.Width) {
		return nil, errors.New("the screen's file is shorter than its header says")
	}
	var order binary.ByteOrder = binary.LittleEndian
	if h.ByteOrder != 0 {
		order = binary.BigEndian
	}
	picture := image.NewRGBA(image.Rect(0, 0, int(h.Width), int(h.Height)))
	for y := range int(h.Height) {
		from, to := f[start+uint64(y)*stride:], picture.Pix[y*picture.Stride:]
		for x := range int(h.Width) {
			const opaque = 0xff
			binary.BigEndian.PutUint32(to[4*x:], order.Uint32(from[4*x:])<<8|opaque)
		}
	}
	var file bytes.Buffer
	err := png.Encode(&file, picture)
	return file.Bytes(), err
}
