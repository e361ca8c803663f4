package raster

import (
	"image"
	"image/color"
)

// FromStd copies a picture that a Go decoder made, blending alpha onto white.
func FromStd(a *Arena, src image.Image) *Image {
	if src, ok := src.(*image.YCbCr); ok {
		return fromYCbCr(a, src)
	}
	m := NewImage(a, ModelOf(src.ColorModel()), src.Bounds().Dx(), src.Bounds().Dy())
	m.SetRows(src, 0)
	return m
}

// ModelOf returns the model in which SetRows keeps a Go decoder's colours.
func ModelOf(colors color.Model) Model {
	if colors == color.GrayModel || colors == color.Gray16Model {
		return Gray
	}
	return RGB
}

// SetRows fills m with the rows of src from top on, blending alpha onto white.
func (m *Image) SetRows(src image.Image, top int) {
	origin := src.Bounds().Min.Add(image.Pt(0, top))
	switch src := src.(type) {
	case *image.Gray:
		m.Planes[0].copyFrom(src.Pix[src.PixOffset(origin.X, origin.Y):], src.Stride)
		return
	case *image.NRGBA:
		for y := range m.H {
			m.setRow(y, src.Pix[src.PixOffset(origin.X, origin.Y+y):])
		}
		return
	}
	at, row := pixelReader(src), make([]byte, 4*m.W)
	for y := range m.H {
		for x := range m.W {
			c := at(origin.X+x, origin.Y+y)
			*(*[4]byte)(row[4*x:]) = [4]byte{c.R, c.G, c.B, c.A}
		}
		m.setRow(y, row)
	}
}

// setRow takes RGB pixels with straight alpha.
func (m *Image) setRow(y int, pixels []byte) {
	first := m.Planes[0].Row(y)
	second, third := first, first
	if m.Model == RGB {
		second, third = m.Planes[1].Row(y)[:len(first)], m.Planes[2].Row(y)[:len(first)]
	}
	for x := range first {
		p := (*[4]byte)(pixels[4*x:])
		if p[3] == 255 {
			first[x], second[x], third[x] = p[0], p[1], p[2]
			continue
		}
		m.Flattened = true
		first[x], second[x], third[x] = OnWhite(p[0], p[3]), OnWhite(p[1], p[3]), OnWhite(p[2], p[3])
	}
}

// pixelReader returns a way to read pixels that does not allocate for each.
func pixelReader(src image.Image) func(x, y int) color.NRGBA {
	switch src := src.(type) {
	case *image.Paletted:
		var palette [256]color.NRGBA
		for i := range palette {
			palette[i].A = 255 // an index past the palette is black
			if i < len(src.Palette) {
				palette[i], _ = color.NRGBAModel.Convert(src.Palette[i]).(color.NRGBA)
			}
		}
		return func(x, y int) color.NRGBA { return palette[src.Pix[src.PixOffset(x, y)]] }
	case image.RGBA64Image:
		return func(x, y int) color.NRGBA { return straight(src.RGBA64At(x, y).RGBA()) }
	}
	return func(x, y int) color.NRGBA { return straight(src.At(x, y).RGBA()) }
}

// straight scales a premultiplied 16-bit colour to 8 bits with straight alpha.
func straight(r, g, b, alpha uint32) color.NRGBA {
	if alpha == 0xffff {
		return color.NRGBA{byte((r + 128) / 257), byte((g + 128) / 257), byte((b + 128) / 257), 255}
	}
	scale := func(v uint32) byte { return byte((min(v, alpha)*255 + alpha/2) / max(alpha, 1)) }
	return color.NRGBA{scale(r), scale(g), scale(b), byte((alpha + 128) / 257)}
}

func fromYCbCr(a *Arena, src *image.YCbCr) *Image {
	step := [...]image.Point{
		image.YCbCrSubsampleRatio444: {1, 1}, image.YCbCrSubsampleRatio422: {2, 1},
		image.YCbCrSubsampleRatio420: {2, 2}, image.YCbCrSubsampleRatio440: {1, 2},
		image.YCbCrSubsampleRatio411: {4, 1}, image.YCbCrSubsampleRatio410: {4, 2},
	}[src.SubsampleRatio]
	m := &Image{Model: YCbCr, W: src.Rect.Dx(), H: src.Rect.Dy()}
	m.Planes[0] = NewPlane(a, m.W, m.H)
	m.Planes[0].copyFrom(src.Y, src.YStride)
	for i, pix := range [][]byte{src.Cb, src.Cr} {
		m.Planes[i+1] = Subsampled(a, m.W, m.H, step.X, step.Y)
		m.Planes[i+1].copyFrom(pix, src.CStride)
	}
	return m
}

func (p Plane) copyFrom(pix []byte, stride int) {
	for y := range p.H {
		copy(p.Row(y), pix[y*stride:])
	}
}

// Std returns the picture as Go's image package has them. YCbCr must be 4:2:0,
// and the result lives as long as the arena's memory.
func (m *Image) Std(a *Arena) image.Image {
	p, rect := m.Planes, image.Rect(0, 0, m.W, m.H)
	switch m.Model {
	case Gray:
		return &image.Gray{Pix: p[0].Pix, Stride: p[0].Stride, Rect: rect}
	case YCbCr:
		return &image.YCbCr{
			Y: p[0].Pix, Cb: p[1].Pix, Cr: p[2].Pix, YStride: p[0].Stride, CStride: p[1].Stride,
			SubsampleRatio: image.YCbCrSubsampleRatio420, Rect: rect,
		}
	}
	pixels := Plane{Pix: a.Bytes(4 * m.W * m.H), Stride: 4 * m.W, W: 4 * m.W, H: m.H}
	pixels.Fill(255)
	for y := range m.H {
		m.Interleave(pixels.Row(y), y, 4)
	}
	return &image.NRGBA{Pix: pixels.Pix, Stride: pixels.Stride, Rect: rect}
}
