package imaging

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// Each file is 120x60, or claims another size somewhere that does not count.
const makeScreened = `
os.remove("photo.png")
small = photo.resize((120, 60))
clear = small.copy(); clear.putalpha(small.convert("L"))
exif = Image.Exif(); exif[0x112] = 6; exif[0x10e] = "x" * 3000
small.save("plain.jpg"); small.save("exif.jpg", exif=exif, progressive=True)
small.save("plain.png"); small.save("plain.bmp"); small.save("plain.gif", comment=b"x" * 700)
small.save("lossy.webp", exif=exif); clear.save("alpha.webp"); small.save("lossless.webp", lossless=True)
small.save("animated.webp", save_all=True, append_images=[ImageOps.flip(small)])
small.save("plain.tiff"); small.save("late.tiff", compression="tiff_lzw")
gif = open("plain.gif", "rb").read()
open("small-screen.gif", "wb").write(gif[:6] + bytes([1, 0, 1, 0]) + gif[10:])
`

func TestEveryStartOfAFileIsJudgedAsTheWhole(t *testing.T) {
	dir, _ := python(t, makeScreened)
	for want, change := range map[error]func(*Options){
		nil:       func(o *Options) { o.MinSize, o.MaxArea, o.MaxAspectRatio, o.MaxPixels, o.Size = 60, 7200, 2, 7200, 8 },
		errSmall:  func(o *Options) { o.MinSize = 61 },
		errArea:   func(o *Options) { o.MaxArea = 7199 },
		errAspect: func(o *Options) { o.MaxAspectRatio = 1.99 },
		errPixels: func(o *Options) { o.MaxPixels, o.Size = 7199, 8 },
	} {
		p := processor(t, change, func(o *Options) { o.SkipReencode = true })
		for _, name := range namesIn(t, dir) {
			file := readFile(t, name)
			if _, err := p.Process(t.Context(), nil, file, nil); !errors.Is(err, want) {
				t.Fatalf("all of %s gives %v, want %v", name, err, want)
			}
			settled := 0
			for size := 0; size <= len(file); size += 1 + size/500 {
				passed, err := p.Screen(file[:size:size])
				if (passed || err != nil) && !errors.Is(err, want) {
					t.Fatalf("%d bytes of %s give %v, want %v", size, name, err, want)
				}
				if settled == 0 && (passed || err != nil) {
					settled = size
				}
			}
			if settled == 0 && filepath.Base(name) != "late.tiff" {
				t.Errorf("no start of %s gives %v", name, want)
			}
		}
	}
}

func TestAThumbnailIsNotTakenForThePicture(t *testing.T) {
	thumbnail, picture := testpic.JPEG(1, 16, 16), testpic.JPEG(2, 64, 64)
	segment := slices.Concat([]byte("\xff\xe1\xff\xffExif\x00\x00"), thumbnail, make([]byte, 0xffff-8-len(thumbnail)))
	file := slices.Concat(picture[:2], segment, segment, picture[2:])
	p := processor(t, func(o *Options) { o.MinSize = 64 })
	for size := 0; size < len(file); size += 97 {
		if _, err := p.Screen(file[:size]); err != nil {
			t.Fatalf("%d bytes give %v", size, err)
		}
	}
	if passed, _ := p.Screen(file); !passed {
		t.Error("the whole file does not pass")
	}
}

func TestWhatIsNoPictureIsRefusedUnlessAnyBytesAreKept(t *testing.T) {
	video := append([]byte("\x00\x00\x00\x18ftypmp42"), bytes.Repeat([]byte{1}, 1000)...)
	_, err := processor(t).Screen(video)
	wantError(t, err, "Image decoding error")
	if passed, err := processor(t, func(o *Options) { o.DisableReencoding = true }).Screen(video); !passed || err != nil {
		t.Errorf("got %v, %v", passed, err)
	}
}
