package imaging

import (
	"bytes"
	"errors"
	"image"
	"testing"
)

// Writes a small file of each kind. AVIF is left out: its decoder is sandboxed,
// and too slow to start. FuzzEXIF covers our reading of its boxes.
const makeSeeds = `
os.remove("photo.png")
small = photo.resize((40, 24))
clear = small.copy(); clear.putalpha(small.convert("L"))
exif = Image.Exif(); exif[0x112] = 7
small.save("baseline.jpg"); small.save("turned.jpg", exif=exif); small.convert("CMYK").save("cmyk.jpg")
small.save("progressive.jpg", progressive=True); small.convert("L").save("gray.jpg", restart_marker_blocks=2)
small.save("rgb.png", icc_profile=b"profile"); clear.save("alpha.png"); small.quantize(4).save("palette.png", bits=2)
small.save("wide.jpg", icc_profile=profiles["adobe"]); small.save("wide.webp", icc_profile=profiles["p3"])
small.convert("CMYK").save("inks.jpg", icc_profile=small_inks); small.convert("L").save("gray.png", icc_profile=profiles["gray"])
small.save("lossy.webp"); clear.save("alpha.webp"); small.quantize(4).save("lossless.webp", lossless=True)
small.save("animated.webp", save_all=True, append_images=[ImageOps.flip(small)])
small.save("lzw.tiff", compression="tiff_lzw"); small.convert("1").save("fax.tiff", compression="group4")
small.quantize(4).save("palette.tiff", compression="packbits")
`

// FuzzProcess calls ProcessWith, which lets a panic through. choices picks the
// options, and each byte of edges is one edge of a box.
func FuzzProcess(f *testing.F) {
	dir, _ := python(f, profilesInPython(f)+makeSeeds)
	for i, name := range append(namesIn(f, dir), unusualFiles(f)...) {
		f.Add(readFile(f, name), uint32(i*7919), uint32(0))
		f.Add(readFile(f, name), uint32(5*i), uint32(0xc0a04020)) // center_crop
	}
	shared := processor(f).borrow()
	f.Fuzz(func(t *testing.T, src []byte, choices, edges uint32) {
		pick := func(n int) int {
			choice := int(choices % uint32(n))
			choices /= uint32(n)
			return choice
		}
		p := processor(t, func(o *Options) {
			o.Mode = []string{"center_crop", "border", "keep_ratio", "keep_ratio_largest", "no"}[pick(5)]
			o.Size = 1 + pick(48)
			o.Format = []string{"jpg", "png"}[pick(2)]
			o.Downscale = []string{"area", "nearest", "lanczos"}[pick(3)]
			o.SkipReencode = pick(2) == 1
			o.OnlyIfBigger = pick(2) == 1
			o.ToSRGB = true
			o.Quality, o.MaxPixels, o.MaxMemory = 1, 1<<16, 256<<20
		})
		p.workspaces.New = func() any { return shared } // a new one for each input is slow
		var boxes []Box
		if edges != 0 {
			edge := func(i int) float64 { return float64(byte(edges>>(8*i)))/200 - 0.1 }
			boxes = []Box{{edge(0), edge(1), edge(2), edge(3)}}
		}
		checkProcess(t, p, src, boxes)
	})
}

func checkProcess(t *testing.T, p *Processor, src []byte, boxes []Box) {
	pic, err := p.ProcessWith(t.Context(), nil, src, boxes, Viewer{})
	if again, _ := p.ProcessWith(t.Context(), nil, src, boxes, Viewer{}); !bytes.Equal(again.Data, pic.Data) {
		t.Error("two runs differ")
	}
	shown := 0
	seen, errSeeing := p.ProcessWith(t.Context(), nil, src, boxes, Viewer{Detail: 16, See: func(v View) {
		size := v.Size()
		v.Crop(image.Rectangle{size.Div(2), size}).Averaged(64, 64)
		v.Sampled(100, 7)
		shown++
	}})
	if shown > 1 || !errors.Is(errSeeing, ErrNoMemory) && !bytes.Equal(seen.Data, pic.Data) {
		t.Errorf("the picture was shown %d times, or looking changed it: %v", shown, errSeeing)
	}
	if err != nil {
		if _, known := errors.AsType[rowError](err); !known {
			t.Errorf("%q is no message for a dataset", err)
		}
		return
	}
	size := image.Pt(pic.Width, pic.Height)
	if p.mode.fills && !p.options.OnlyIfBigger && size != image.Pt(p.options.Size, p.options.Size) {
		t.Errorf("a result of %v", size)
	}
	if kept := bytes.Equal(pic.Data, src); !kept && sizeOf(t, pic.Data) != size {
		t.Errorf("a result of %v is said to be %v", sizeOf(t, pic.Data), size)
	}
}
