package likeness

import (
	"image"
	"math"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

const (
	gridSide     = 32
	detailLength = 1024
	// A reference is sketched at referenceZoom of its middle square, and a picture that is held
	// against it at zoomSteps more on either side. So either may have lost a fifth of each side.
	referenceZoom = 0.8
	zoomSteps     = 6
)

// A Sketch is the detail in the middle of a picture, which no border or centre crop changes.
type Sketch struct {
	Hash uint64 // it nominates
	// Detail is a vector of the length detailLength.
	Detail [gridSide * gridSide]int8
}

// correlation is 1 for equal sketches, and about 0 for those of strangers.
func (s *Sketch) correlation(other *Sketch) float64 {
	sum := 0
	for i, v := range &s.Detail {
		sum += int(v) * int(other.Detail[i])
	}
	return float64(sum) / (detailLength * detailLength)
}

// sketchOf leaves the Hash to its caller. It returns false for a part that is nearly all plain.
func sketchOf(part imaging.View) (s Sketch, ok bool) {
	const faint, leastStrength = 2, 0.03
	detail := planeOf(part.Averaged(gridSide, gridSide)).bands(1)[0].smoothed(1)
	// Faint detail counts nearly as much as strong, or any two discs or horizons would be alike.
	for i, v := range detail.pix {
		detail.pix[i] = v / (max(v, -v) + faint)
	}
	strength := math.Sqrt(float64(detail.dot(detail)))
	if strength < leastStrength {
		return s, false
	}
	for i, v := range detail.pix {
		scaled := math.Round(float64(v) / strength * detailLength / gridSide)
		s.Detail[i] = int8(min(max(scaled, math.MinInt8), math.MaxInt8))
	}
	return s, true
}

func planeOf(m *image.Gray) plane {
	p := newPlane(m.Rect.Size())
	for y := range p.Y {
		for x, level := range m.Pix[y*m.Stride:][:p.X] {
			p.pix[y*p.X+x] = float32(level)
		}
	}
	return p
}

// middle returns the part of a view that has about this width and height, and exactly its centre.
func middle(view imaging.View, width, height float64) imaging.View {
	size := view.Size()
	margin := func(whole int, part float64) int { return min(int(math.Round((float64(whole)-part)/2)), (whole-1)/2) }
	corner := image.Pt(margin(size.X, width), margin(size.Y, height))
	return view.Crop(image.Rectangle{Min: corner, Max: size.Sub(corner)})
}

func middleSquare(view imaging.View, zoom float64) imaging.View {
	side := zoom * shorterSide(view)
	return middle(view, side, side)
}

// zoomed keeps the shape.
func zoomed(view imaging.View, zoom float64) imaging.View {
	return middle(view, zoom*float64(view.Size().X), zoom*float64(view.Size().Y))
}

// Sketches returns those by which a reference is known. A plain picture has none.
func Sketches(view imaging.View, original image.Point) (sketches []Sketch) {
	parts := framings(view, original, false)
	if unturned, isTurned := view.Unturned(); isTurned { // img2dataset ignores EXIF's orientation
		parts = append(parts, unturned)
	}
	for _, part := range parts {
		for _, shown := range []imaging.View{middleSquare(part, referenceZoom), zoomed(part, referenceZoom)} {
			if s, ok := sketchOf(shown); ok {
				s.Hash = perceptual.Steady(shown)
				sketches = append(sketches, s)
				break
			}
		}
	}
	return sketches
}

// probes returns the parts of a picture of which one has a sketch that fits those of any copy.
func probes(view imaging.View, original image.Point) (parts []imaging.View) {
	for _, part := range framings(view, original, true) {
		parts = append(parts, zoomed(part, referenceZoom))
		for step := range 2*zoomSteps + 1 {
			parts = append(parts, middleSquare(part, math.Pow(referenceZoom, float64(step)/zoomSteps)))
		}
	}
	return parts
}
