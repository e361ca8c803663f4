package likeness

import (
	"image"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

// Within these limits a stored picture's PDQ hash matches its original's; docs/performance.md has the figures.
const (
	leastUncropped        = 0.98
	leastSure, leastRough = 128, 16 // pixels on the shorter side
	// leastQuality is far below a list's, as an original may owe its quality to grain that a reduction takes.
	leastQuality = 10
)

// PDQs returns the hashes by which a list may know a stored picture: as its original was,
// and as a tool would hash the stored file. Those that mean nothing are left out.
func PDQs(view imaging.View, original image.Point) (hashes []string) {
	pictures := []perceptual.Picture{view}
	if unturned, isTurned := view.Unturned(); isTurned { // such tools ignore EXIF's orientation
		pictures = append(pictures, unturned)
	}
	if isResized(view, original) {
		pictures = append(pictures, Restored(WithoutBorder(view, original.X, original.Y), original))
	}
	for _, p := range pictures {
		if hash, quality := perceptual.PDQ(p); quality >= leastQuality {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// isResized takes a picture whose original has no recorded size for that original.
func isResized(view imaging.View, original image.Point) bool {
	return min(original.X, original.Y) > 0 && view.Size() != original
}

// Restored gives a stored picture, less any border, its original's size again, on which
// PDQ's blur and grid depend.
func Restored(content imaging.View, original image.Point) perceptual.Picture {
	if !isResized(content, original) {
		return content
	}
	return restored{content, original}
}

type restored struct {
	imaging.View
	size image.Point
}

func (r restored) Size() image.Point            { return r.size }
func (r restored) Sampled(w, h int) *image.Gray { return r.Averaged(w, h) }

// A Loss is what may keep a stored picture from having its original's PDQ hash.
type Loss string

// The losses. With all but Rough, the hash may be anything.
const (
	NoLoss  Loss = ""
	Rough   Loss = "stored small"
	tooThin Loss = "stored under 16 pixels wide or high"
	cropped Loss = "cropped"
	Blurred Loss = "blurred"
)

// LossOf takes a stored picture less any border.
func LossOf(content imaging.View, original image.Point) Loss {
	const smallestHashed = 5 // PDQ's own limit
	if !isResized(content, original) || min(original.X, original.Y) < smallestHashed {
		return NoLoss
	}
	size := content.Size()
	isCropped := func(side, other, originalSide, originalOther int) bool {
		// Either side may have been rounded by a pixel.
		return float64((side+1)*originalOther) < leastUncropped*float64((other-1)*originalSide)
	}
	shorter := min(size.X, size.Y)
	switch {
	case isCropped(size.X, size.Y, original.X, original.Y), isCropped(size.Y, size.X, original.Y, original.X):
		return cropped
	case shorter >= leastSure:
		return NoLoss
	case shorter >= leastRough:
		return Rough
	}
	return tooThin
}
