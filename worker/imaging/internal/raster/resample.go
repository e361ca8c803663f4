package raster

import "image"

// Resample is the resize of one plane, ready to run.
//
// Each output row is first summed down the columns into Row, with 6 bits of
// fraction, and then across. The vector versions give the same bytes as Run.
type Resample struct {
	Src, Dst Plane
	X, Y     *Axis
	Fill     byte
	Row      []int16
}

// Place prepares the resamples that draw src on dst as the spans say, and
// paints the border around it.
func Place(a *Arena, dst, src *Image, x, y Span, f Filter, border [3]byte) []Resample {
	steps := make([]Resample, src.Model.Channels())
	for i := range steps {
		r, from, to := &steps[i], src.Planes[i], dst.Planes[i]
		if i > 0 && sameGrid(from, src.Planes[i-1]) && sameGrid(to, dst.Planes[i-1]) {
			*r = steps[i-1]
		} else {
			r.X = a.axis(axisKey{x, f, grid{from.W, from.StepX}, int(to.StepX)})
			r.Y = a.axis(axisKey{y, f, grid{from.H, from.StepY}, int(to.StepY)})
			r.Row = Alloc[int16](a, r.X.Hi+r.X.Width)
		}
		if r.X.N < to.W || r.Y.N < to.H {
			to.Fill(border[i])
		}
		r.Src, r.Fill = from, border[i]
		r.Dst = to.Sub(image.Rect(r.X.Offset, r.Y.Offset, r.X.Offset+r.X.N, r.Y.Offset+r.Y.N))
	}
	return steps
}

func sameGrid(p, q Plane) bool {
	return p.W == q.W && p.H == q.H && p.StepX == q.StepX && p.StepY == q.StepY
}

// Thin leaves of each period of output rows only the first so many, which move up.
func (r *Resample) Thin(a *Arena, rows, period int) {
	all := r.Y
	kept := &Axis{Lo: all.Lo, Hi: all.Hi, Width: all.Width, Taps: Alloc[Tap](a, len(all.Taps)), Weights: Alloc[int16](a, len(all.Weights))}
	for y := range all.N {
		if y%period < rows {
			kept.Taps[kept.N] = all.Taps[y]
			copy(kept.Weights[kept.N*all.Width:], all.Weights[y*all.Width:][:all.Width])
			kept.N++
		}
	}
	r.Y, r.Dst.H = kept, kept.N
}

// Run resizes the plane without vector instructions.
func (r *Resample) Run() {
	sums := make([]int32, r.X.Hi-r.X.Lo)
	fill := int32(r.Fill)
	for y, down := range r.Y.Taps[:r.Y.N] {
		clear(sums)
		for k, weight := range r.Y.Weights[y*r.Y.Width:][:down.Count] {
			for x, v := range r.Src.Row(int(down.Start) + k)[r.X.Lo:][:len(sums)] {
				sums[x] += int32(weight) * int32(v)
			}
		}
		for x, sum := range sums {
			r.Row[r.X.Lo+x] = int16((sum + down.Rest*fill + 1<<7) >> 8)
		}
		out := r.Dst.Row(y)
		for x, across := range r.X.Taps[:len(out)] {
			sum := across.Rest*fill<<6 + 1<<19
			row := r.Row[across.Start:][:across.Count]
			for k, weight := range r.X.Weights[x*r.X.Width:][:len(row)] {
				sum += int32(weight) * int32(row[k])
			}
			out[x] = byte(min(max(sum>>20, 0), 255))
		}
	}
}
