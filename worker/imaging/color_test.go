package imaging

import (
	"bytes"
	"image"
	"image/color"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

func toSRGB(o *Options) { o.ToSRGB = true }

// profilesInPython defines profiles, by their names, and by_littlecms.
func profilesInPython(t testing.TB) string {
	return string(readFile(t, "internal/profile/testdata/profiles.py"))
}

// difference returns the mean and the largest, in levels of one channel.
func difference(t testing.TB, a, b image.Image) (mean float64, worst int) {
	t.Helper()
	if a.Bounds() != b.Bounds() {
		t.Fatalf("sizes differ: %v and %v", a.Bounds(), b.Bounds())
	}
	p, q, sum := toRGBA(a).Pix, toRGBA(b).Pix, 0
	for i := range p {
		d := int(max(p[i], q[i]) - min(p[i], q[i]))
		sum, worst = sum+d, max(worst, d)
	}
	return float64(sum) / float64(len(p)*3/4), worst
}

func TestColorsAreThoseOfLittleCMS(t *testing.T) {
	dir, out := python(t, profilesInPython(t)+`
random = np.random.default_rng(1)
for name, data in profiles.items():
    mode = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}[data[16:20]]
    samples = random.integers(-20, 276, (32, 32, len(mode))).clip(0, 255).astype(np.uint8)
    m = Image.frombytes(mode, (32, 32), samples.tobytes()).resize((256, 256), Image.NEAREST) # JPEG keeps flat blocks
    file = name + (".jpg" if mode == "CMYK" else ".png")
    m.save(file, icc_profile=data, quality=100)
    by_littlecms(Image.open(file), data).save(file + ".want.png")
    print(file)
`)
	for _, name := range strings.Fields(out) {
		src, want := readFile(t, filepath.Join(dir, name)), decode(t, readFile(t, filepath.Join(dir, name+".want.png")))
		mean, worst := difference(t, pixels(t, src, lossless, toSRGB), want)
		ignored, _ := difference(t, pixels(t, src, lossless), want)
		t.Logf("%s: mean %.2f, worst %d; ignored, mean %.1f", name, mean, worst, ignored)
		if mean > 0.3 || worst > 2 || ignored < 2 {
			t.Errorf("%s is too far from littlecms, or its profile does too little", name)
		}
	}
}

func TestEveryFormatIsConverted(t *testing.T) {
	dir, out := python(t, profilesInPython(t)+`
wide, gray, inks = profiles["prophoto"], profiles["gray"], profiles["table-cmyk"]
exif = Image.Exif(); exif[0x112] = 6
clear = photo.copy(); clear.putalpha(Image.new("L", photo.size, 255)); clear.paste((0, 0, 0, 0), (0, 0, 60, 60))
def make(name, m, data, **options):
    if name.endswith("avif"): cv2.imwriteWithMetadata(name, np.array(m)[:, :, ::-1], [cv2.IMAGE_METADATA_ICCP], [np.frombuffer(data, np.uint8)], [cv2.IMWRITE_AVIF_QUALITY, 100])
    else: m.save(name, icc_profile=data, **({} if name.endswith("tiff") else {"quality": 95}), **options)
    want = Image.new("RGB", m.size, "white")
    want.paste(by_littlecms(m.convert({"RGBA": "RGB", "P": "RGB", "LA": "L"}.get(m.mode, m.mode)), data), m.convert("RGBA"))
    (want.rotate(-90, expand=True) if "exif" in options else want).save(name + ".want.png")
    print(name)
make("a.jpg", photo, wide); make("progressive.jpg", photo, wide, progressive=True); make("turned.jpg", photo, wide, exif=exif)
make("rgb.jpg", photo, wide, keep_rgb=True); make("parts.jpg", photo, profile(b"RGB ", {"text": bytes(150000), **prophoto}))
make("gray.jpg", photo.convert("L"), gray); make("cmyk.jpg", photo.convert("CMYK"), inks)
make("a.png", photo, wide); make("alpha.png", clear, wide); make("palette.png", photo.quantize(), wide); make("gray-alpha.png", clear.convert("LA"), gray)
make("a.webp", photo, wide); make("lossless.webp", photo, wide, lossless=True); make("a.avif", photo, wide)
make("a.tiff", photo, wide); make("gray.tiff", photo.convert("L"), gray)
`)
	border := color.RGBA{200, 60, 30, 255}
	for _, name := range strings.Fields(out) {
		src, want := readFile(t, filepath.Join(dir, name)), readFile(t, filepath.Join(dir, name+".want.png"))
		for format, quality := range map[string]int{"jpg": 100, "png": 0} {
			small := func(o *Options) { o.Size, o.BorderColor, o.Format, o.Quality = 96, border, format, quality }
			got := pixels(t, src, small, toSRGB)
			mean, _ := difference(t, got, pixels(t, want, small))
			ignored, _ := difference(t, pixels(t, src, small), pixels(t, want, small))
			if mean > 1.5 || ignored < 5 {
				t.Errorf("%s to %s is %.1f levels off, and %.1f with its profile ignored", name, format, mean, ignored)
			}
			if got.At(0, 0) != pixels(t, src, small).At(0, 0) {
				t.Errorf("%s to %s has a border of %v", name, format, got.At(0, 0))
			}
		}
		if with, without := hashesOf(t, src, toSRGB), hashesOf(t, src); with == "" || with != without {
			t.Errorf("%s has the hashes %s, and %s with its profile ignored", name, with, without)
		}
	}
}

func hashesOf(t *testing.T, src []byte, changes ...func(*Options)) (hashes string) {
	_, err := processor(t, changes...).ProcessWith(t.Context(), nil, src, nil, Viewer{Detail: perceptual.PDQDetail, See: func(v View) {
		pdq, _ := perceptual.PDQ(v)
		hashes = perceptual.PHash(v) + pdq
	}})
	if err != nil {
		t.Fatal(err)
	}
	return hashes
}

func TestAProfileThatSaysNothingChangesNoByte(t *testing.T) {
	dir, _ := python(t, profilesInPython(t)+`
os.remove("photo.png")
for name, data in {**like_srgb, **broken, "gray": profiles["gray"], "inks": profiles["table-cmyk"]}.items():
    photo.save(name + ".jpg", icc_profile=data)
photo.convert("L").save("colors-on-gray.jpg", icc_profile=profiles["adobe"])
photo.save("bomb.png", icc_profile=bytes(8 << 20))
photo.save("lacks-a-part.jpg", icc_profile=profiles["adobe"] + bytes(70000))
file = open("lacks-a-part.jpg", "rb").read()
open("lacks-a-part.jpg", "wb").write(file.replace(b"ICC_PROFILE\0\2", b"ICC_PROFILE\0\1"))
`)
	for _, name := range namesIn(t, dir) {
		src := readFile(t, name)
		want, _ := process(t, src)
		if got, err := process(t, src, toSRGB); err != nil || !bytes.Equal(got.Data, want.Data) {
			t.Errorf("%s: its profile changed the result; %v", filepath.Base(name), err)
		}
	}
}

func TestKeptBytesKeepTheirProfile(t *testing.T) {
	src := withProfile(testpic.JPEG(1, 40, 30), adobeProfile(t))
	pic, err := process(t, src, toSRGB, func(o *Options) { o.Mode, o.SkipReencode = "no", true })
	if err != nil || !bytes.Equal(pic.Data, src) {
		t.Errorf("the file was not kept; %v", err)
	}
}

func adobeProfile(t testing.TB) []byte {
	_, out := python(t, profilesInPython(t)+`sys.stdout.buffer.write(profiles["adobe"])`)
	return []byte(out)
}

func withProfile(jpeg, profile []byte) []byte {
	const name = "ICC_PROFILE\x00\x01\x01"
	size := 2 + len(name) + len(profile)
	return slices.Concat(jpeg[:2], []byte{0xff, 0xe2, byte(size >> 8), byte(size)}, []byte(name), profile, jpeg[2:])
}

// BenchmarkProfiles gives the processor time that converting adds to a picture, and to a
// list in which 9 of 100 have such a profile. The ways take turns, to meet the same machine.
func BenchmarkProfiles(b *testing.B) {
	plain, profile := photographs(b, "jpeg", 100), adobeProfile(b)
	var tagged [][]byte
	for _, file := range plain {
		tagged = append(tagged, withProfile(file, profile))
	}
	mixed := slices.Concat(tagged[:9], plain[9:])
	p := processor(b, toSRGB)
	var spent [3]float64
	var pic Picture
	for b.Loop() {
		for i, files := range [][][]byte{plain, tagged, mixed} {
			spent[i] -= testenv.ProcessorTime(b)
			for _, file := range files {
				var err error
				pic, err = p.Process(b.Context(), pic.Data, file, nil)
				if err != nil {
					b.Fatal(err)
				}
			}
			spent[i] += testenv.ProcessorTime(b)
		}
	}
	b.ReportMetric(10*spent[0]/float64(b.N), "ms/picture")
	b.ReportMetric(10*(spent[1]-spent[0])/float64(b.N), "ms/conversion")
	b.ReportMetric(100*(spent[2]/spent[0]-1), "%mixed")
}
