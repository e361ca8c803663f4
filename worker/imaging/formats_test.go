package imaging

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"image"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
)

// Writes every kind of file to in/, and to want/ what Pillow sees in it: the
// first frame, upright, on white.
const makeEveryKind = `
import struct, zlib
os.mkdir("in"); os.mkdir("want")
w, h = photo.size
bgr = np.array(photo)[:, :, ::-1]
clear = photo.copy(); clear.putalpha(Image.linear_gradient("L").resize(photo.size))
other = ImageOps.invert(photo)
def save(name, m=photo, **options): m.save("in/" + name, **options)
def chunk(name, body): return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
def raw_png(name, depth, colour, interlace, rows):
    open("in/" + name, "wb").write(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", w, h, depth, colour, 0, 0, interlace))
        + chunk(b"IDAT", zlib.compress(b"".join(b"\0" + r.tobytes() for r in rows))) + chunk(b"IEND", b""))

for progressive in 0, 1:
    for s in "444", "422", "420", "440", "411":
        cv2.imwrite(f"in/{s}-{progressive}.jpg", bgr, [cv2.IMWRITE_JPEG_PROGRESSIVE, progressive,
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR, getattr(cv2, "IMWRITE_JPEG_SAMPLING_FACTOR_" + s)])
    save(f"gray-{progressive}.jpg", photo.convert("L"), progressive=progressive)
    save(f"restart-{progressive}.jpg", progressive=progressive, restart_marker_rows=1, subsampling=0)
save("rgb.jpg", keep_rgb=True)
black = Image.merge("CMYK", photo.convert("CMYK").split()[:3] + (Image.linear_gradient("L").resize(photo.size),))
save("cmyk.jpg", black)
ycck = bytearray(open("in/cmyk.jpg", "rb").read()); ycck[ycck.index(b"Adobe") + 11] = 2
open("in/ycck.jpg", "wb").write(ycck)

save("rgb.png"); save("alpha.png", clear); save("stored.png", compress_level=0)
save("gray.png", photo.convert("L")); save("gray-alpha.png", clear.convert("LA")); save("gray-1.png", photo.convert("1"))
save("gray-key.png", photo.convert("L"), transparency=photo.convert("L").getpixel((0, 0)))
save("key.png", transparency=photo.getpixel((0, 0))); save("palette-alpha.png", clear.quantize(200))
for bits in 1, 2, 4, 8: save(f"palette-{bits}.png", photo.quantize(1 << bits), bits=bits)
raw_png("16.png", 16, 2, 0, (np.array(photo).astype(int) * 257).astype(">u2"))
raw_png("gray-16.png", 16, 0, 0, (np.array(photo.convert("L")).astype(int) * 257).astype(">u2"))
raw_png("gray-4.png", 4, 0, 0, np.random.default_rng(1).integers(0, 256, (h, (w + 1) // 2), np.uint8))
passes = (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)
raw_png("interlaced.png", 8, 2, 1, [row for x, y, dx, dy in passes for row in np.array(photo)[y::dy, x::dx]])
save("animated.png", save_all=True, append_images=[other])

save("still.gif"); save("clear.gif", photo.quantize(9), transparency=1); save("animated.gif", save_all=True, append_images=[other])
framed = Image.new("RGBA", (w + 30, h + 20)); framed.paste(clear, (10, 6))
for name, lossless in ("lossy", False), ("lossless", True):
    save(name + ".webp", lossless=lossless); save(name + "-alpha.webp", clear, lossless=lossless)
    save(name + "-animated.webp", framed, lossless=lossless, save_all=True, append_images=[ImageOps.flip(framed)])
save_avif("in/lossy.avif", photo); save_avif("in/lossy-alpha.avif", clear)
for bits in 10, 12: cv2.imwrite(f"in/lossy-{bits}.avif", bgr.astype(np.uint16) * ((1 << bits) // 255), [cv2.IMWRITE_AVIF_DEPTH, bits])
save("deflate.tiff", compression="tiff_adobe_deflate"); save("packed.tiff", photo.quantize(9), compression="packbits")
save("gray-fax.tiff", photo.convert("1"), compression="group4"); save("32.bmp", photo.convert("RGBA"))
save("gray-fax-white.tiff", photo.convert("1"), compression="group4", tiffinfo={262: 0})
save("rgb.bmp"); save("palette.bmp", photo.quantize(99))
save("padded.tiff", Image.merge("RGBX", photo.split() + photo.split()[:1])); save("rgb.tiff"); save("lzw.tiff", compression="tiff_lzw"); save("gray.tiff", photo.convert("L")); save("alpha.tiff", clear)

for turn in range(1, 9):
    exif = Image.Exif(); exif[0x112] = turn
    save(f"turn-{turn}.jpg", exif=exif, subsampling=0); save(f"turn-{turn}.png", exif=exif); save_avif(f"in/lossy-turn-{turn}.avif", photo, exif)
save("turn.webp", exif=exif, lossless=True); save("turn.tiff", exif=exif)

def open_avif(name):
    m = Image.fromarray(cv2.cvtColor(cv2.imread(name, cv2.IMREAD_COLOR if "lossy-1" in name else cv2.IMREAD_UNCHANGED), cv2.COLOR_BGRA2RGBA))
    if "turn" in name: m.getexif()[0x112] = int(name[-6])
    return m
for name in os.listdir("in"):
    m = ImageOps.exif_transpose((open_avif if name.endswith(".avif") else Image.open)("in/" + name))
    m = photo.convert("L") if name == "gray-16.png" else m
    Image.alpha_composite(Image.new("RGBA", m.size, "white"), m.convert("RGBA")).convert("RGB").save(f"want/{name}.png")
`

func TestEveryKindOfFile(t *testing.T) {
	dir, _ := python(t, makeEveryKind)
	for _, path := range namesIn(t, filepath.Join(dir, "in")) {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			src, want := readFile(t, path), decode(t, readFile(t, filepath.Join(dir, "want", name+".png")))
			if got := detect(src); "."+got != filepath.Ext(name) {
				t.Errorf("detected as %q", got)
			}
			least := math.Inf(1)
			if strings.HasSuffix(name, ".jpg") || strings.HasPrefix(name, "lossy") {
				least = 38 // decoders differ in how they enlarge chroma
			}
			got := pixels(t, src, lossless)
			if db := psnr(t, got, want); db < least {
				t.Errorf("%.1f dB from Pillow's pixels", db)
			}
			if _, gray := got.(*image.Gray); gray != strings.HasPrefix(name, "gray") {
				t.Errorf("the result is a %T", got)
			}
			if strings.HasSuffix(name, ".avif") && name != "lossy.avif" {
				return // the rest is slow, and the same for all of them
			}
			checkResizes(t, src, readFile(t, filepath.Join(dir, "want", name+".png")))
			for _, keep := range []int{5, 30, len(src) / 3, len(src) * 9 / 10} {
				// A decoder stops after the first frame of these.
				if _, err := process(t, src[:keep]); keep < 99 || name != "animated.gif" && name != "animated.png" {
					wantError(t, err, "Image decoding error")
				}
			}
		})
	}
}

// checkResizes holds the short cuts for a format against the same work on its
// decoded pixels.
func checkResizes(t *testing.T, src, decoded []byte) {
	for mode, size := range map[string]int{"border": 45, "center_crop": 71, "keep_ratio": 150} {
		options := func(o *Options) { o.Mode, o.Size, o.Quality = mode, size, 100 }
		if db := psnr(t, pixels(t, src, options), pixels(t, decoded, options)); db < 37 {
			t.Errorf("%s: %.1f dB from the resized pixels", mode, db)
		}
	}
}

func TestDamagedJPEG(t *testing.T) {
	dir, _ := python(t, `photo.save("progressive.jpg", progressive=True)`)
	baseline, progressive := testpic.JPEG(1, 200, 600), readFile(t, filepath.Join(dir, "progressive.jpg"))
	end, lastScan := []byte{0xff, 0xd9}, bytes.LastIndex(progressive, []byte{0xff, 0xda})
	brokenEXIF := slices.Concat(baseline[:2], []byte("\xff\xe1\x00\x12Exif\x00\x00II*\x00\xff\xff\xff\x7f\x01\x02"), baseline[2:])
	harmless := map[string][]byte{"trailing bytes": append(slices.Clone(baseline), "<html>"...), "broken EXIF": brokenEXIF}
	if Tuned {
		harmless["no end marker"] = baseline[:len(baseline)-2]
	}
	for name, src := range harmless {
		if db := psnr(t, pixels(t, src), pixels(t, baseline)); db < 45 {
			t.Errorf("%s: %.1f dB from the whole file", name, db)
		}
	}
	for name, src := range map[string][]byte{
		"cut, then ended":    slices.Concat(baseline[:len(baseline)/4], end),
		"cut below the crop": baseline[:len(baseline)-200],
		"cut between scans":  progressive[:lastScan],
		"cut in a scan":      slices.Concat(progressive[:lastScan+40], end),
	} {
		for _, mode := range []string{"center_crop", "no"} {
			_, err := process(t, src, func(o *Options) { o.Mode, o.SkipReencode = mode, true })
			if err == nil {
				t.Errorf("%s passed in mode %s", name, mode)
			}
		}
	}
	_, err := process(t, slices.Concat(progressive[:lastScan], bytes.Repeat(progressive[lastScan:len(progressive)-2], 200), end))
	wantError(t, err, "image has too many scans")
}

func TestAFaultAfterAPNGsLastRowDoesNoHarm(t *testing.T) {
	if !Tuned {
		t.Skip("image/png refuses it")
	}
	const side, brokenBlock = 40, "\x07"
	var stream bytes.Buffer
	z := zlib.NewWriter(&stream)
	_, _ = z.Write(make([]byte, (1+3*side)*side))
	_ = z.Flush()
	file := func(rows uint32) []byte { return pngOf(side, rows, 8, chunk{"IDAT", stream.String() + brokenBlock}) }
	if _, err := process(t, file(side)); err != nil {
		t.Error(err)
	}
	_, err := process(t, file(side+1))
	wantError(t, err, "Image decoding error")
}

func TestPixelLimitComesFromTheHeader(t *testing.T) {
	jpeg := testpic.JPEG(1, 16, 16)
	copy(jpeg[bytes.Index(jpeg, []byte{0xff, 0xc0})+5:], "\xf0\x00\xf0\x00")
	png := pngOf(50000, 50000, 8, chunk{"IDAT", "none"})
	for _, src := range [][]byte{jpeg, png, []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00")} {
		_, err := process(t, src)
		wantError(t, err, "image has too many pixels")
	}
	_, err := process(t, testpic.PNG(1, 200, 2), func(o *Options) { o.Mode, o.MaxPixels = "keep_ratio", 1e6 })
	wantError(t, err, "resized image too large")
}

func TestAVIFThatUnderstatesItsSize(t *testing.T) {
	dir, _ := python(t, `save_avif("a.avif", photo)`)
	src := readFile(t, filepath.Join(dir, "a.avif"))
	if got := container.ReadAVIF(src).CodedPixels; got != 203*141 {
		t.Errorf("the stream declares %d pixels", got)
	}
	copy(src[bytes.Index(src, []byte("ispe"))+8:], "\x00\x00\x00\x10\x00\x00\x00\x10")
	_, err := process(t, src, func(o *Options) { o.Size, o.MaxPixels = 16, 10000 })
	wantError(t, err, "image has too many pixels")
}

func TestOutputFormats(t *testing.T) {
	src, dir := testpic.PNG(3, 120, 90), t.TempDir()
	writeFile(t, filepath.Join(dir, "source"), src)
	var sizes []int
	for _, c := range []struct {
		format  string
		quality int
	}{{"jpg", 95}, {"jpg", 30}, {"png", 0}, {"png", 9}, {"webp", 101}, {"webp", 95}, {"webp", 30}} {
		pic, err := process(t, src, func(o *Options) { o.Mode, o.Format, o.Quality = "no", c.format, c.quality })
		if err != nil || pic.Extension != c.format || detect(pic.Data) != c.format {
			t.Fatalf("%v: extension %q, %v", c, pic.Extension, err)
		}
		writeFile(t, filepath.Join(dir, fmt.Sprint(len(sizes))), pic.Data)
		sizes = append(sizes, len(pic.Data))
	}
	if sizes[0] <= sizes[1] || sizes[2] <= sizes[3] || sizes[4] <= sizes[5] || sizes[5] <= sizes[6] {
		t.Errorf("the quality has no effect on the sizes %v", sizes)
	}
	python(t, fmt.Sprintf(`
from PIL.JpegImagePlugin import get_sampling
os.chdir(%q)
assert get_sampling(Image.open("0")) == 2
for i, least in enumerate([33, 25, 300, 300, 300, 33, 25]):
    db = cv2.PSNR(cv2.imread("source"), cv2.imread(str(i)))
    assert db >= least, (i, db)
`, dir))
}
