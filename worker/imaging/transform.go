package imaging

import "github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"

// A Transform t takes the point x, y to t[0]*x + t[1]*y + t[2], t[3]*x + t[4]*y + t[5].
// Points are in pixels from a picture's top left corner, so its first pixel's centre is 0.5, 0.5.
type Transform [6]float64

// Then returns the transform that does t and then next.
func (t Transform) Then(next Transform) (both Transform) {
	for i := range both {
		from, column := next[i/3*3:], i%3
		// The conversions keep arm64 from fusing the steps, and adding 0 turns -0 into 0.
		both[i] = float64(from[0]*t[column]) + float64(from[1]*t[3+column]) + 0
		if column == 2 {
			both[i] += from[2]
		}
	}
	return both
}

// turnOf is what an orientation does to a picture that is stored as w by h.
func turnOf(o raster.Orientation, w, h int) Transform {
	t := Transform{1, 0, 0, 0, 1, 0}
	if o.FlipX {
		t[0], t[2] = -1, float64(w)
	}
	if o.FlipY {
		t[4], t[5] = -1, float64(h)
	}
	if o.Swap {
		t = t.Then(Transform{0, 1, 0, 1, 0, 0})
	}
	return t
}

func (l layout) transform() Transform {
	return Transform{
		float64(l.x.Scaled) / float64(l.x.Source), 0, float64(l.x.Pad - l.x.Skip),
		0, float64(l.y.Scaled) / float64(l.y.Source), float64(l.y.Pad - l.y.Skip),
	}
}
