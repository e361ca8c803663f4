package imaging

import (
	"image"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// blur hides boxes in m, on which the stored picture lies as l says. Each
// box grows by a tenth of its longer side. The picture and the mask of boxes are blurred
// alike, with a sigma of a tenth of the longest side, and the mask mixes the two pictures.
func (w *workspace) blur(m *raster.Image, l layout, boxes []Box) {
	shown := image.Rect(l.x.Pad, l.y.Pad, l.x.Pad+l.x.Len, l.y.Pad+l.y.Len)
	var hidden []image.Rectangle
	var touched image.Rectangle
	longest := 0
	for _, box := range boxes {
		r := box.pixels(l.x.Scaled, l.y.Scaled)
		side := max(r.Dx(), r.Dy())
		longest = max(longest, side)
		r = r.Inset(-(side + 5) / 10).Sub(image.Pt(l.x.Skip, l.y.Skip)).Add(shown.Min).Intersect(shown)
		hidden = append(hidden, r)
		touched = touched.Union(r)
	}
	if touched.Empty() {
		return
	}
	// Past the picture's own size a blur only costs more.
	sigma := min(float64(longest)/10, float64(max(l.x.Len, l.y.Len)))
	// Further out the mask is 0, and where it is small the blur need not be exact.
	touched = touched.Inset(-int(3*sigma) - 1).Intersect(shown)

	var mask raster.Plane
	for i, p := range m.Part(touched).Planes[:m.Model.Channels()] {
		if i == 0 || p.StepX != m.Planes[i-1].StepX {
			mask = w.gaussian(w.drawMask(p, hidden, touched.Min.Div(int(p.StepX))), sigma/p.StepX)
		}
		p.Blend(w.gaussian(p, sigma/p.StepX), mask)
	}
}

// drawMask marks the samples under the boxes, for a part of a plane that starts at origin.
func (w *workspace) drawMask(part raster.Plane, boxes []image.Rectangle, origin image.Point) raster.Plane {
	mask := raster.NewPlane(w.arena, part.W, part.H)
	mask.Fill(0)
	step := int(part.StepX)
	for _, r := range boxes {
		r = image.Rectangle{r.Min.Div(step), r.Max.Add(image.Pt(step-1, step-1)).Div(step)}.Sub(origin)
		if !r.Empty() {
			mask.Sub(r).Fill(255)
		}
	}
	return mask
}

// gaussian returns a blurred copy. A wide blur is worked out on a coarse grid
// and enlarged, so the cost does not grow with sigma.
func (w *workspace) gaussian(p raster.Plane, sigma float64) raster.Plane {
	p.StepX, p.StepY = 1, 1
	m := &raster.Image{Model: raster.Gray, W: p.W, H: p.H, Planes: [3]raster.Plane{p}}
	step := max(1, int(sigma/2))
	m = w.resize(m, scaling(m, arith.DivideUp(p.W, step), arith.DivideUp(p.H, step)), raster.Gaussian(sigma))
	if step > 1 {
		m = w.resize(m, scaling(m, p.W, p.H), raster.Linear)
	}
	return m.Planes[0]
}

// pixels returns the part of the box that lies in a picture of w by h.
func (b Box) pixels(w, h int) image.Rectangle {
	var at [4]int
	for i, v := range b {
		at[i] = int(min(max(v, 0), 1) * float64([2]int{w, h}[i%2]))
	}
	return image.Rect(at[0], at[1], at[2], at[3])
}
