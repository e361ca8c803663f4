package likeness

import (
	"image"
	"math"

	"golang.org/x/image/draw"
)

// A packed pixel has red, green and blue in lanes of one word, so that one product weighs all three.
type packed int64

const (
	laneBits   = 21
	weightBits = 11
	levelMask  = 1<<(laneBits-weightBits) - 1
	eachLane   = 1 | 1<<laneBits | 1<<(2*laneBits)
	// headroom is added to each level, as the filter overshoots and a lane must not go below 0.
	headroom = 256
)

// scaled returns a part of an opaque picture at a size. Its filter is draw.CatmullRom, whose own Scale is several times slower.
func scaled(m image.Image, part image.Rectangle, size image.Point) *image.RGBA {
	out := image.NewRGBA(image.Rectangle{Max: size})
	if part.Size() == size {
		draw.Draw(out, out.Rect, m, part.Min, draw.Src)
		return out
	}
	from, isRGBA := m.(*image.RGBA)
	if !isRGBA {
		return scaled(scaled(m, part, part.Size()), image.Rectangle{Max: part.Size()}, size)
	}
	across := filters(part.Dx(), size.X)
	line := make([]packed, part.Dx())
	columns := make([]packed, size.X*part.Dy()) // one after the other, so that both passes read in order
	for y := range part.Dy() {
		pix := from.Pix[from.PixOffset(part.Min.X, part.Min.Y+y):]
		for x := range line {
			rgb := pix[4*x : 4*x+3]
			line[x] = packed(rgb[0]) + packed(rgb[1])<<laneBits + packed(rgb[2])<<(2*laneBits) + headroom*eachLane
		}
		for x, f := range across {
			columns[x*part.Dy()+y] = f.apply(line)
		}
	}
	for y, f := range filters(part.Dy(), size.Y) {
		pix := out.Pix[y*out.Stride:]
		for x := range size.X {
			p := f.apply(columns[x*part.Dy():])
			*(*[4]byte)(pix[4*x:]) = [4]byte{p.level(0), p.level(1), p.level(2), math.MaxUint8}
		}
	}
	return out
}

func (p packed) level(lane int) uint8 {
	return uint8(min(max(p>>(lane*laneBits)&levelMask-headroom, 0), math.MaxUint8))
}

// A filter makes one sample from those that begin at first.
type filter struct {
	first   int
	weights []packed
}

func (f filter) apply(samples []packed) packed {
	sum := packed(eachLane << (weightBits - 1)) // rounds
	samples = samples[f.first:][:len(f.weights)]
	for i, weight := range f.weights {
		sum += weight * samples[i]
	}
	return sum >> weightBits & (levelMask * eachLane)
}

// filters returns one for each new sample of a line.
func filters(from, to int) []filter {
	step := float64(from) / float64(to)
	width := max(step, 1)
	reach := draw.CatmullRom.Support * width
	all := make([]filter, to)
	var sums []float64
	for i := range all {
		centre := (float64(i)+0.5)*step - 0.5
		first := max(int(math.Floor(centre-reach))+1, 0)
		end := min(int(math.Ceil(centre+reach)), from)
		var total float64
		sums = sums[:0]
		for at := first; at < end; at++ {
			total += draw.CatmullRom.At(math.Abs(float64(at)-centre) / width)
			sums = append(sums, total)
		}
		// Rounding the running sums has the weights add up to exactly one.
		all[i] = filter{first, make([]packed, len(sums))}
		var given packed
		for k, sum := range sums {
			all[i].weights[k] = packed(math.Round(sum/total*(1<<weightBits))) - given
			given += all[i].weights[k]
		}
	}
	return all
}
