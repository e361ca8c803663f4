package bmp

import "github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"

// What the byte after a count of 0 means. A higher one counts literal pixels.
const (
	endOfRow     = 0
	endOfPicture = 1
	jump         = 2
)

// decodeRuns decodes run-length coding. Pixels that the file passes over get
// the palette's first colour, and those past the end of a row are dropped.
func (f *File) decodeRuns(a *raster.Arena) (*raster.Image, error) {
	m := raster.NewImage(a, raster.RGB, f.W, f.H)
	for i := range m.Planes {
		m.Planes[i].Fill(f.palette[i][0])
	}
	var room [256]byte
	x, y := 0, 0
	draw := func(indexes []byte) {
		if x < f.W {
			m.SetIndexed(x, f.rowAt(y), indexes[:min(len(indexes), f.W-x)], &f.palette)
		}
		x += len(indexes)
	}
	rest := f.pixels
	for y < f.H {
		if y == f.H-1 && x >= f.W { // the last pixel needs no end after it
			break
		}
		if len(rest) < 2 {
			return nil, errBroken
		}
		count, value := int(rest[0]), rest[1]
		rest = rest[2:]
		switch {
		case count > 0:
			f.repeat(room[:count], value)
			draw(room[:count])
		case value == endOfRow:
			x = 0
			y++
		case value == endOfPicture:
			return m, nil
		case value == jump:
			if len(rest) < 2 {
				return nil, errBroken
			}
			x += int(rest[0])
			y += int(rest[1])
			rest = rest[2:]
		default:
			size := (int(value)*f.depth + 7) / 8
			if len(rest) < size {
				return nil, errBroken
			}
			f.unpackIndexes(room[:value], rest)
			draw(room[:value])
			rest = rest[min(size+size%2, len(rest)):]
		}
	}
	return m, nil
}

// repeat fills a run with the one index that value holds, or with its two in turn.
func (f *File) repeat(run []byte, value byte) {
	pair := [2]byte{value, value}
	if f.depth == 4 {
		pair = [2]byte{value >> 4, value & 15}
	}
	for i := range run {
		run[i] = pair[i%2]
	}
}
