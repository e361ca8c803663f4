package likeness

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"runtime"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// A Decoder shows stored pictures to those who hash them. It is safe for concurrent use.
type Decoder struct{ processor *imaging.Processor }

// NewDecoder returns one for the pictures of a dataset with these options.
func NewDecoder(c config.Config) (*Decoder, error) {
	processor, err := imaging.New(imaging.Options{
		DisableReencoding: true, Mode: "no", Upscale: "area", Downscale: "area", Format: "jpg",
		Orient: c.EXIFOrientation, MaxPixels: c.MaxPixels, Threads: runtime.GOMAXPROCS(0),
	})
	return &Decoder{processor}, err
}

// See decodes a stored picture for a viewer. That is not called for bytes that are no
// picture that we can decode, as --disable_all_reencoding may have kept.
func (d *Decoder) See(ctx context.Context, picture []byte, see func(imaging.View)) (err error) {
	const detail = 512 // fine enough to cut a large picture's border off at the right place
	defer func() {
		if recover() != nil { // a decoder that trips over a file costs only that picture
			err = nil
		}
	}()
	if _, err := d.processor.ProcessWith(ctx, nil, picture, nil, imaging.Viewer{Detail: detail, See: see}); err != nil {
		return fmt.Errorf("hashing a stored picture: %w", err)
	}
	return nil
}

// A picture is a stored one, decoded.
type picture struct {
	pixels *image.RGBA
	// content is the part within the border, or all if there is none.
	content  image.Rectangle
	original image.Point // its size
	// reduction is the original's pixels for each of these, along a side. Under 1 it was enlarged.
	reduction float64
	// most is the longest side at which it is compared.
	most int
}

// decode returns nil for bytes that are no picture, or of which we would see only a part.
func decode(ctx context.Context, toPNG *imaging.Processor, most int, o row.Outcome) (*picture, error) {
	if mayBeAnimated(o.Image) {
		return nil, nil
	}
	file, err := toPNG.Process(ctx, nil, o.Image, nil)
	if err != nil {
		return nil, ctx.Err()
	}
	decoded, err := png.Decode(bytes.NewReader(file.Data))
	if err != nil {
		return nil, err
	}
	p := &picture{most: most, pixels: scaled(decoded, decoded.Bounds(), decoded.Bounds().Size())}
	p.content = p.pixels.Rect
	original := image.Pt(o.OriginalWidth, o.OriginalHeight)
	if original.X < 1 || original.Y < 1 {
		original = image.Pt(file.OriginalWidth, file.OriginalHeight)
	}
	p.original = original
	if content, before, after := borders(p.content.Size(), original); p.isPlain(before) && p.isPlain(after) {
		p.content = content
	}
	p.reduction = min(float64(original.X)/float64(p.content.Dx()), float64(original.Y)/float64(p.content.Dy()))
	return p, nil
}

// mayBeAnimated looks for the marks of frames in a GIF, WebP, PNG or AVIF file.
func mayBeAnimated(file []byte) bool {
	head := file[:min(len(file), 16)]
	has := func(format, mark string, least int) bool {
		return bytes.Contains(head, []byte(format)) && bytes.Count(file, []byte(mark)) >= least
	}
	return has("GIF8", "\x21\xf9\x04", 2) || has("WEBP", "ANMF", 2) || has("PNG", "acTL", 1) || has("ftyp", "avis", 1)
}
