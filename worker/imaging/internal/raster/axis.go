package raster

import "github.com/img2dataset-go/img2dataset-go/internal/system/arith"

// One is the sum of a sample's weights, with its Rest.
const One = 1 << 14

// Span says what becomes of one axis of a picture, in pixels.
type Span struct {
	Source int // its length
	Scaled int // after resizing
	Skip   int // cropped from the start of that
	Len    int // what is kept
	Pad    int // the border before it
	Canvas int // the output's length
}

// Whole returns the span that only resizes.
func Whole(source, scaled int) Span {
	return Span{Source: source, Scaled: scaled, Len: scaled, Canvas: scaled}
}

// Tap places one output sample: it is made of Count source samples from Start
// on, and Rest parts in One of the border, where it lies half on that.
type Tap struct{ Start, Count, Rest int32 }

// Axis holds the weights of one pass of a resize.
type Axis struct {
	Offset, N int // the output samples that the picture touches
	Lo, Hi    int // the source samples that they read
	// Width is the number of Weights for each sample: 4 or a multiple of 8.
	// Taps and Weights are padded to a multiple of 8 samples.
	Width   int
	Taps    []Tap
	Weights []int16
	// Copies says that the output samples are the source's, from Lo on.
	Copies bool
}

// grid describes the samples along one axis of a plane.
type grid struct {
	n    int
	step float64
}

func newAxis(a *Arena, s Span, f Filter, src grid, group int) *Axis {
	_, blurs := f.(Gaussian)
	if s.Source == s.Scaled && !blurs {
		f = Area // exact where the samples line up, and the cheapest
	}
	averages := f == Area
	if averages && src.step > 1 {
		f = area{coarse: true}
	}
	ratio := float64(s.Source) / float64(s.Scaled) / src.step
	// The small excess keeps a position that is a whole sample from rounding down.
	perPixel := ratio * unit * (1 + 1e-12)
	position := func(pixel int) int64 { return int64(float64(pixel-s.Pad+s.Skip) * perPixel) }

	ax := &Axis{Offset: s.Pad / group, Lo: src.n, Copies: true}
	ax.N = arith.DivideUp(s.Pad+s.Len, group) - ax.Offset
	reach := f.reach()
	most := min(int(ratio*float64(group))+3+2*reach, src.n)
	ax.Taps = Alloc[Tap](a, arith.RoundUp(ax.N, 8))
	loose := Alloc[int16](a, ax.N*most)
	w := window{weights: Alloc[int64](a, most)}
	for i := range ax.N {
		begin := (ax.Offset + i) * group
		end := min(begin+group, s.Canvas)
		from, to := max(begin, s.Pad), min(end, s.Pad+s.Len)
		left := position(from)
		right := max(position(to), left+1)
		w.first = min(max(int(left>>unitBits)-reach, 0), src.n-1)
		w.last = min(int(right>>unitBits)+reach, src.n-1)
		clear(w.weights)
		if averages {
			f.weigh(&w, left, right)
		} else {
			for pixel := from; pixel < to; pixel++ {
				f.weigh(&w, position(pixel), position(pixel+1))
			}
		}
		share := int64(One)
		if to-from < end-begin {
			share /= 2
		}
		tap := w.normalize(loose[i*most:][:most], share)
		ax.Taps[i] = tap
		ax.Lo, ax.Hi = min(ax.Lo, int(tap.Start)), max(ax.Hi, int(tap.Start+tap.Count))
		ax.Width = max(ax.Width, int(tap.Count))
		ax.Copies = ax.Copies && tap == Tap{Start: ax.Taps[0].Start + int32(i), Count: 1}
	}
	ax.pack(a, loose, most)
	return ax
}

// normalize writes the weights from the first that counts, scaled to sum to
// exactly share: it rounds their running sum.
func (w *window) normalize(out []int16, share int64) Tap {
	weights, start := w.weights[:w.last-w.first+1], w.first
	for len(weights) > 1 && weights[0] == 0 {
		weights, start = weights[1:], start+1
	}
	for len(weights) > 1 && weights[len(weights)-1] == 0 {
		weights = weights[:len(weights)-1]
	}
	var total, sum, given int64
	for _, weight := range weights {
		total += weight
	}
	twice := float64(2*share) / float64(total)
	for i, weight := range weights {
		sum += weight
		due := (int64(float64(sum)*twice) + 1) >> 1
		out[i], given = int16(due-given), due
	}
	return Tap{Start: int32(start), Count: int32(len(weights)), Rest: int32(One - share)}
}

// pack lays the weights out for the vector loops.
func (ax *Axis) pack(a *Arena, loose []int16, stride int) {
	ax.Width = arith.RoundUp(ax.Width, 4)
	if ax.Width > 4 {
		ax.Width = arith.RoundUp(ax.Width, 8)
	}
	ax.Weights = Alloc[int16](a, len(ax.Taps)*ax.Width)
	clear(ax.Weights)
	for i := range ax.Taps {
		if i >= ax.N {
			ax.Taps[i] = ax.Taps[0]
			continue
		}
		copy(ax.Weights[i*ax.Width:], loose[i*stride:][:ax.Taps[i].Count])
	}
}
