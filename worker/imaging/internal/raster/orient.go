package raster

// Orientation is the way from a stored picture to the upright one: mirror the
// stored axes, then swap them. The zero value changes nothing.
type Orientation struct{ FlipX, FlipY, Swap bool }

// EXIFOrientation returns the meaning of EXIF's values 1 to 8. Others mean
// upright.
func EXIFOrientation(v int) Orientation {
	return Orientation{
		FlipX: v == 2 || v == 3 || v == 7 || v == 8,
		FlipY: v == 3 || v == 4 || v == 6 || v == 7,
		Swap:  v >= 5 && v <= 8,
	}
}

// Upright returns a picture with no subsampling turned as o says.
func (m *Image) Upright(a *Arena, o Orientation) *Image {
	if o == (Orientation{}) {
		return m
	}
	w, h := m.W, m.H
	if o.Swap {
		w, h = h, w
	}
	out := NewImage(a, m.Model, w, h)
	for i := range m.Model.Channels() {
		src := m.Planes[i]
		origin, across, down := 0, 1, src.Stride
		if o.FlipX {
			origin, across = src.W-1, -1
		}
		if o.FlipY {
			origin, down = origin+(src.H-1)*src.Stride, -down
		}
		if o.Swap {
			across, down = down, across
		}
		for y := range h {
			row := out.Planes[i].Row(y)
			for x := range row {
				row[x] = src.Pix[origin+y*down+x*across]
			}
		}
	}
	return out
}
