package likeness

import (
	"context"
	"fmt"
	"image"
	"math"
	"runtime"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

const (
	// detail keeps a large picture fine enough to cut its border off at the right place.
	detail = 512
	// borderSpread is how far apart the levels of a border's stretches may lie. JPEG
	// lets the picture bleed into it.
	borderSpread = 24
	// stretches is how many are compared along each border.
	stretches = 16
)

// A Hasher is safe for concurrent use.
type Hasher struct{ processor *imaging.Processor }

// New returns a Hasher for the pictures of a dataset with these options.
func New(c config.Config) (*Hasher, error) {
	processor, err := imaging.New(imaging.Options{
		DisableReencoding: true, Mode: "no", Upscale: "area", Downscale: "area", Format: "jpg",
		Orient: c.EXIFOrientation, MaxPixels: c.MaxPixels, Threads: runtime.GOMAXPROCS(0),
	})
	return &Hasher{processor}, err
}

// See decodes a stored picture for a viewer. That is not called for bytes that are no
// picture that we can decode, as --disable_all_reencoding may have kept.
func (h *Hasher) See(ctx context.Context, picture []byte, see func(imaging.View)) (err error) {
	defer func() {
		if recover() != nil { // a decoder that trips over a file costs only that picture
			err = nil
		}
	}()
	if _, err := h.processor.ProcessWith(ctx, nil, picture, nil, imaging.Viewer{Detail: detail, See: see}); err != nil {
		return fmt.Errorf("hashing a stored picture: %w", err)
	}
	return nil
}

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
