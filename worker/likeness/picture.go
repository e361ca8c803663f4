package likeness

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"

	"golang.org/x/image/draw"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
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
		luma, _, _ := color.RGBToYCbCr(c.R, c.G, c.B)
		return int(luma)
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

// scaled returns a part of a picture at a size.
func scaled(m image.Image, part image.Rectangle, size image.Point) *image.RGBA {
	out := image.NewRGBA(image.Rectangle{Max: size})
	if part.Size() == size {
		draw.Draw(out, out.Rect, m, part.Min, draw.Src)
	} else {
		draw.CatmullRom.Scale(out, out.Rect, m, part, draw.Src, nil)
	}
	return out
}

// channels returns luma, and the blue and the red chroma.
func channels(m *image.RGBA) [3]plane {
	luma, blue, red := newPlane(m.Rect.Max), newPlane(m.Rect.Max), newPlane(m.Rect.Max)
	for i := range luma.pix {
		r, g, b := float32(m.Pix[4*i]), float32(m.Pix[4*i+1]), float32(m.Pix[4*i+2])
		luma.pix[i] = 0.299*r + 0.587*g + 0.114*b
		blue.pix[i] = 0.564 * (b - luma.pix[i])
		red.pix[i] = 0.713 * (r - luma.pix[i])
	}
	return [3]plane{luma, blue, red}
}
