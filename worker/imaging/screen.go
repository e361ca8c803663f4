package imaging

import (
	"errors"
	"image"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/gif"
)

// signatureBytes is as far as detect and undetected look.
const signatureBytes = 256

// Screen judges a file by its first bytes, so that the rest need not be fetched. An
// error is the one that Process gives for the whole file, unless that is also broken
// further on. Passed says that more bytes would bring no error from Screen. With
// neither, it has yet to see the header.
func (p *Processor) Screen(start []byte) (passed bool, err error) {
	defer func() {
		if recover() != nil { // leave it to Process
			passed, err = true, nil
		}
	}()
	extension := detect(start)
	switch {
	case p.options.DisableReencoding, extension == "avif": // whose size only its decoder can vouch for
		return true, nil
	case len(start) < signatureBytes:
		return false, nil
	case extension == "":
		return false, undetected(start)
	}
	size := sizeAtStart(extension, start)
	if size.X < 1 || size.Y < 1 {
		return false, nil
	}
	// An orientation may come later, and a fixed shape suits only one of the two.
	err = (&task{Processor: p, header: header{w: size.X, h: size.Y}}).plan()
	turnedErr := (&task{Processor: p, header: header{w: size.Y, h: size.X}}).plan()
	if err == nil || !errors.Is(err, turnedErr) {
		return true, nil
	}
	return false, err
}

// Measure returns what a file's header says, without a look at the pixels. The sizes are 0
// if that is broken. orient is Options.Orient.
func Measure(src []byte, orient bool) (pic Picture) {
	defer func() { _ = recover() }() // it is for Process to fail the picture
	pic.Extension = detect(src)
	h, err := open(pic.Extension, src)
	if err != nil {
		return pic
	}
	if orient && h.orientation.Swap {
		h.w, h.h = h.h, h.w
	}
	pic.OriginalWidth, pic.OriginalHeight = h.w, h.h
	return pic
}

// sizeAtStart returns the size that open gives for the whole file, or 0 if the start
// does not settle it.
func sizeAtStart(extension string, start []byte) image.Point {
	switch extension {
	case "png":
		f, _ := container.ReadPNG(start) // it misses the pixels
		return image.Pt(f.W, f.H)
	case "webp":
		return container.WebPSizeAtStart(start)
	case "gif":
		f, err := gif.Read(start)
		if err != nil || !f.HasFrame() { // which may be larger than the screen
			return image.Point{}
		}
	}
	h, err := open(extension, start)
	if err != nil {
		return image.Point{}
	}
	return image.Pt(h.w, h.h)
}
