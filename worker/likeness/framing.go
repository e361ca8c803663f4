package likeness

import (
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// framings returns the parts of a picture that may be what another copy shows. A border
// cannot always be told from a plain background, and a file does not say that it has one.
//
// Only withOutlines has those in which a solid thing stands on a plain ground. In their
// sketches any two things with one outline are alike.
func framings(view imaging.View, original image.Point, withOutlines bool) (all []imaging.View) {
	add := func(part imaging.View) {
		isKnown := slices.ContainsFunc(all, func(known imaging.View) bool { return isAbout(known.Size(), part.Size()) })
		if !isKnown {
			all = append(all, part)
		}
	}
	// visit returns the frame's subject.
	visit := func(frame imaging.View) imaging.View {
		subject, isSolid := subjectOf(frame)
		showsOutline := isSolid && shorterSide(subject) < referenceZoom*shorterSide(frame)
		if withOutlines || !showsOutline {
			add(frame)
		}
		add(subject)
		return subject
	}
	trimmed := visit(view)
	for _, frame := range []imaging.View{WithoutBorder(view, original.X, original.Y), trimmed} {
		if frame.Size() != view.Size() {
			visit(frame)
		}
	}
	return all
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

func shorterSide(view imaging.View) float64 { return float64(min(view.Size().X, view.Size().Y)) }

// isAbout reports whether two sizes are within 4% of each other.
func isAbout(a, b image.Point) bool {
	off := a.Sub(b).Mul(25)
	return max(off.X, -off.X) <= a.X && max(off.Y, -off.Y) <= a.Y
}

// subjectOf cuts off what has the level of the corner, as much on one side as on the other.
// What is left is solid unless it is mostly ground too, or very thin, as drawings and words are.
func subjectOf(view imaging.View) (subject imaging.View, isSolid bool) {
	const (
		side, noise = 256, 12
		rim         = 2 // into which a border may have bled
		leastFilled = 0.4
	)
	m := view.Averaged(side, side)
	ground := int(m.GrayAt(rim, rim).Y)
	var isInk [256]uint8
	for level := range isInk {
		if max(level-ground, ground-level) > noise {
			isInk[level] = 1
		}
	}
	across, down, filled := side/2, side/2, 0
	for y := rim; y < side-rim; y++ {
		line, above := m.Pix[y*m.Stride:][:side], filled
		for _, level := range line[rim : side-rim] {
			filled += int(isInk[level])
		}
		if filled > above {
			down = min(down, y, side-1-y)
		}
		for x := rim; x < across; x++ {
			if isInk[line[x]]|isInk[line[side-1-x]] != 0 {
				across = x
			}
		}
	}
	width, height := side-2*across, side-2*down
	isSolid = float64(filled) > leastFilled*float64(width*height) && min(width, height) > side/10
	return middle(view, float64(view.Size().X*width)/side, float64(view.Size().Y*height)/side), isSolid
}

// borderSpread is how far apart the levels of a border's stretches may lie. JPEG lets the picture bleed into it.
const borderSpread = 24

// WithoutBorder cuts a picture down to the original's shape, if what goes is plain.
// The options cannot say so: img2dataset saves none, and an export has its own.
func WithoutBorder(view imaging.View, originalWidth, originalHeight int) imaging.View {
	content, before, after := borders(view.Size(), image.Pt(originalWidth, originalHeight))
	if !plain(view, before, after) {
		return view
	}
	return view.Crop(content)
}

// borders returns where an original would lie in a stored frame, and the bands on either side of it.
func borders(stored, original image.Point) (content, before, after image.Rectangle) {
	const rounding = 2 // by which a picture that keeps its shape may seem to leave room
	whole := image.Rectangle{Max: stored}
	if min(original.X, original.Y) < 1 {
		return whole, before, after
	}
	scale := min(float64(stored.X)/float64(original.X), float64(stored.Y)/float64(original.Y))
	scaled := func(side int) int { return max(1, int(math.RoundToEven(float64(side)*scale))) }
	size := image.Pt(scaled(original.X), scaled(original.Y))
	room := stored.Sub(size)
	if stored.X != stored.Y && max(room.X, room.Y) <= rounding {
		return whole, before, after
	}
	content = image.Rectangle{Max: size}.Add(room.Div(2))
	if room.X > 0 {
		return content, image.Rect(0, 0, content.Min.X, stored.Y), image.Rect(content.Max.X, 0, stored.X, stored.Y)
	}
	return content, image.Rect(0, 0, stored.X, content.Min.Y), image.Rect(0, content.Max.Y, stored.X, stored.Y)
}

// plain reports whether some bands all have about one level.
func plain(view imaging.View, bands ...image.Rectangle) bool {
	const stretches = 16 // that are compared along each band
	darkest, lightest := math.MaxUint8, 0
	for _, band := range bands {
		if band.Empty() {
			continue
		}
		w, h := stretches, 1
		if band.Dx() < band.Dy() {
			w, h = h, w
		}
		means := view.Crop(band).Averaged(w, h)
		for i := range stretches {
			level := int(means.GrayAt(i%w, i/w).Y)
			darkest, lightest = min(darkest, level), max(lightest, level)
		}
	}
	return lightest-darkest <= borderSpread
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
