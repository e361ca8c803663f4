package likeness

import (
	"image"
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
