package likeness

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// A picture is a stored one, decoded.
type picture struct {
	pixels *image.RGBA
	// content is the part within the border, or all if there is none.
	content  image.Rectangle
	original image.Point // its size
	// reduction is the original's pixels for each of these, along a side. Under 1 it was enlarged.
	reduction float64
	// most is the longest side at which it is compared.
	most int
}

// decode returns nil for bytes that are no picture, or of which we would see only a part.
func decode(ctx context.Context, toPNG *imaging.Processor, most int, o row.Outcome) (*picture, error) {
	if mayBeAnimated(o.Image) {
		return nil, nil
	}
	file, err := toPNG.Process(ctx, nil, o.Image, nil)
	if err != nil {
		return nil, ctx.Err()
	}
	decoded, err := png.Decode(bytes.NewReader(file.Data))
	if err != nil {
		return nil, err
	}
	p := &picture{most: most, pixels: scaled(decoded, decoded.Bounds(), decoded.Bounds().Size())}
	p.content = p.pixels.Rect
	original := image.Pt(o.OriginalWidth, o.OriginalHeight)
	if original.X < 1 || original.Y < 1 {
		original = image.Pt(file.OriginalWidth, file.OriginalHeight)
	}
	p.original = original
	if content, before, after := borders(p.content.Size(), original); p.isPlain(before) && p.isPlain(after) {
		p.content = content
	}
	p.reduction = min(float64(original.X)/float64(p.content.Dx()), float64(original.Y)/float64(p.content.Dy()))
	return p, nil
}

// mayBeAnimated looks for the marks of frames in a GIF, WebP, PNG or AVIF file.
func mayBeAnimated(file []byte) bool {
	head := file[:min(len(file), 16)]
	has := func(format, mark string, least int) bool {
		return bytes.Contains(head, []byte(format)) && bytes.Count(file, []byte(mark)) >= least
	}
	return has("GIF8", "\x21\xf9\x04", 2) || has("WEBP", "ANMF", 2) || has("PNG", "acTL", 1) || has("ftyp", "avis", 1)
}

// isPlain asks more than plain does, so that no faint writing is cut off as a border.
func (p *picture) isPlain(band image.Rectangle) bool {
	level := func(x, y int) int {
		c := p.pixels.RGBAAt(x, y)
		gray, _, _ := color.RGBToYCbCr(c.R, c.G, c.B)
		return int(gray)
	}
	corner := level(0, 0)
	for y := band.Min.Y; y < band.Max.Y; y++ {
		for x := band.Min.X; x < band.Max.X; x++ {
			if off := level(x, y) - corner; max(off, -off) > borderSpread {
				return false
			}
		}
	}
	return true
}

func luma(m *image.RGBA) plane {
	p := newPlane(m.Rect.Max)
	for i := range p.pix {
		rgb := m.Pix[4*i : 4*i+3]
		p.pix[i] = 0.299*float32(rgb[0]) + 0.587*float32(rgb[1]) + 0.114*float32(rgb[2])
	}
	return p
}

// channels returns luma, and the blue and the red chroma.
func channels(m *image.RGBA) [3]plane {
	levels, blue, red := luma(m), newPlane(m.Rect.Max), newPlane(m.Rect.Max)
	for i, level := range levels.pix {
		rgb := m.Pix[4*i : 4*i+3]
		blue.pix[i] = 0.564 * (float32(rgb[2]) - level)
		red.pix[i] = 0.713 * (float32(rgb[0]) - level)
	}
	return [3]plane{levels, blue, red}
}
