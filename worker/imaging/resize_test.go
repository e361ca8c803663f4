package imaging

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func TestFiltersMatchOpenCV(t *testing.T) {
	dir, _ := python(t, `
for name in "area", "nearest", "linear", "cubic", "lanczos4":
    for w, h in (88, 61), (331, 230):
        cv2.imwrite(f"{name}-{w}.png", cv2.resize(cv2.imread("photo.png"), (w, h), interpolation=getattr(cv2, "INTER_" + name.upper())))
`)
	src := readFile(t, filepath.Join(dir, "photo.png"))
	for _, name := range []string{"area", "nearest", "linear", "cubic", "lanczos4"} {
		for _, size := range []int{88, 331} {
			got := pixels(t, src, lossless, func(o *Options) {
				o.Mode, o.Size = "keep_ratio_largest", size
				if size > 203 {
					o.Upscale = name
				} else {
					o.Downscale = name
				}
			})
			if db := psnr(t, got, decode(t, readFile(t, filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, size))))); db < 55 {
				t.Errorf("%s to %d: %.1f dB from OpenCV", name, size, db)
			}
		}
	}
}

// Prints, for each of our results, how many dB further it is from the exact area
// resize of the fully decoded picture than OpenCV's JPEG of that resize is.
const measureLoss = `
import sys, glob, cv2, numpy as np
for name in sorted(glob.glob(sys.argv[1] + "/*.source")):
    source = cv2.imread(name).astype(np.float32)
    for size in sys.argv[2:]:
        ours = cv2.imread(name + "." + size)
        exact = np.rint(cv2.resize(source, ours.shape[1::-1], interpolation=cv2.INTER_AREA)).astype(np.uint8)
        theirs = cv2.imdecode(cv2.imencode(".jpg", exact, [cv2.IMWRITE_JPEG_QUALITY, 95])[1], cv2.IMREAD_COLOR)
        print(size, cv2.PSNR(exact, theirs) - cv2.PSNR(exact, ours))
`

// Lays fine regular textures over a picture: threads, weaves and a coloured screen.
const makeTextures = `
os.remove("photo.png")
ground = np.array(photo.resize((1200, 1600), Image.BICUBIC)).astype(np.float32) * 0.6 + 50
y, x = np.ogrid[:1600, :1200]
for i, (period, slant, woven, colour) in enumerate([(2.3, 0, 0, 1), (3.5, 0, 0, 1), (4.1, 0.02, 1, 1), (6.4, 0, 0, 1), (8.7, 0, 1, 1), (7.3, 0, 0, [1, -0.5, 0.6])]):
    wave = np.sin((x + slant * y) * (2 * np.pi / period)) + woven * np.sin(y * (2 * np.pi / period))
    texture = (ground + 22 * wave[..., None] * colour).clip(0, 255).astype(np.uint8)
    cv2.imwrite(f"{i}.jpg", texture, [cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_PROGRESSIVE, int(i in (1, 4))])
`

func textures(t *testing.T) (files [][]byte) {
	dir, _ := python(t, makeTextures)
	for _, name := range namesIn(t, dir) {
		files = append(files, readFile(t, name))
	}
	return files
}

func TestQualityOnPhotographs(t *testing.T) {
	checkQualityBound(t, slices.Concat(photographs(t, "jpeg", 6), photographs(t, "mixed", 4), photographs(t, "large", 1), textures(t)))
}

func checkQualityBound(t *testing.T, sources [][]byte) {
	dir, sizes := t.TempDir(), []string{"64", "96", "140", "256"}
	for i, src := range sources {
		name := filepath.Join(dir, fmt.Sprint(i, ".source"))
		if size := sizeOf(t, src); max(size.X, size.Y) <= 256 {
			continue
		}
		writeFile(t, name, src)
		for _, size := range sizes {
			pic, err := process(t, src, func(o *Options) { o.Mode = "keep_ratio_largest"; o.Size, _ = strconv.Atoi(size) })
			if err != nil {
				t.Fatal(err)
			}
			writeFile(t, name+"."+size, pic.Data)
		}
	}
	losses := map[string][]float64{}
	for line := range strings.Lines(testenv.Python(t, measureLoss, append([]string{dir}, sizes...)...)) {
		var size string
		var loss float64
		if _, err := fmt.Sscan(line, &size, &loss); err != nil {
			t.Fatal(err)
		}
		losses[size] = append(losses[size], loss)
	}
	for _, size := range sizes {
		average, worst := 0.0, slices.Max(losses[size])
		for _, loss := range losses[size] {
			average += loss / float64(len(losses[size]))
		}
		t.Logf("size %s: %.2f dB lost on average, %.2f at worst, over %d pictures", size, average, worst, len(losses[size]))
		if average > 0.5 || worst > 3 {
			t.Errorf("size %s loses too much", size)
		}
	}
}

func encodePixels(t testing.TB, m image.Image) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := png.Encode(&b, m); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func TestBordersAndCropsRoundDown(t *testing.T) {
	m := image.NewGray(image.Rect(0, 0, 7, 4))
	for i := range m.Pix {
		m.Pix[i] = byte(i)
	}
	src := encodePixels(t, m)
	crop := pixels(t, src, lossless, func(o *Options) { o.Mode, o.Size = "center_crop", 4 })
	if got := crop.At(0, 0); got != m.At(1, 0) {
		t.Errorf("the crop starts with %v", got)
	}
	for _, border := range []color.RGBA{{255, 255, 255, 255}, {200, 10, 30, 255}} {
		got := pixels(t, src, lossless, func(o *Options) { o.Mode, o.Size, o.BorderColor = "border", 7, border })
		for y, want := range []color.Color{border, m.At(2, 0), m.At(2, 1), m.At(2, 2), m.At(2, 3), border, border} {
			if color.RGBAModel.Convert(got.At(2, y)) != color.RGBAModel.Convert(want) {
				t.Errorf("border %v: row %d has %v, want %v", border, y, got.At(2, y), want)
			}
		}
	}
}

// A chroma sample that lies half on the border must be half the border's colour.
func TestChromaAtOddBorders(t *testing.T) {
	for _, size := range []image.Point{{64, 30}, {30, 64}, {64, 29}, {5, 64}} {
		src := testpic.JPEG(2, 3*size.X, 3*size.Y)
		blue := func(o *Options) { o.Size, o.Quality, o.BorderColor = 64, 100, color.RGBA{0, 0, 255, 255} }
		inRGB, err := process(t, src, blue, func(o *Options) { o.Format, o.Quality = "png", 0 })
		if err != nil {
			t.Fatal(err)
		}
		if db := psnr(t, pixels(t, src, blue), pixels(t, inRGB.Data, blue)); db < 42 {
			t.Errorf("%v: %.1f dB from the border drawn before subsampling", size, db)
		}
	}
}

func TestBlurFollowsTheRule(t *testing.T) {
	dir, _ := python(t, `
m = np.random.default_rng(1).integers(0, 256, (30, 40, 3), np.uint8).repeat(10, 0).repeat(10, 1)
cv2.imwrite("source.png", m)
for name, boxes in ("small", [(100, 75, 140, 105)]), ("large", [(100, 75, 300, 225), (0, 0, 40, 30)]):
    mask, sides = np.zeros(m.shape), [max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes]
    for (x0, y0, x1, y1), side in zip(boxes, sides):
        mask[max(y0 - side // 10, 0):y1 + side // 10, max(x0 - side // 10, 0):x1 + side // 10] = 1
    blur = lambda a: cv2.GaussianBlur(a.astype(float), (0, 0), max(sides) / 10, borderType=cv2.BORDER_REPLICATE)
    cv2.imwrite(name + ".png", np.rint(m + (blur(m) - m) * blur(mask)).astype(np.uint8))
`)
	src, nan := readFile(t, filepath.Join(dir, "source.png")), math.NaN()
	if _, err := processor(t, lossless).Process(t.Context(), nil, src, []Box{{nan, 0, 1, 1}}); err != error(rowError(row.CauseBox)) { //nolint:errorlint // its text is the row's message
		t.Errorf("a box with a missing corner gave %v", err)
	}
	if _, err := processor(t, lossless).Process(t.Context(), nil, src, []Box{{0, 0, 1, 1}, {20, 20, 30, 30}}); !errors.Is(err, rowError(row.CauseBoxRange)) {
		t.Errorf("a box in pixels gave %v", err)
	}
	for name, boxes := range map[string][]Box{
		"small":  {{0.25, 0.25, 0.35, 0.35}},
		"large":  {{0.25, 0.25, 0.75, 0.75}, {-0.4, -0.01, 0.1, 0.1}},
		"source": {{0.5, 0.5, 0.5001, 0.5001}}, // less than a pixel
	} {
		pic, err := processor(t, lossless, func(o *Options) { o.SkipReencode = true }).Process(t.Context(), nil, src, boxes)
		if err != nil {
			t.Fatal(err)
		}
		if db := psnr(t, decode(t, pic.Data), decode(t, readFile(t, filepath.Join(dir, name+".png")))); db < 48 {
			t.Errorf("%s: %.1f dB from the rule", name, db)
		}
	}
}

// On its way to JPEG a picture is blurred in the encoder's own planes, border and all.
func TestBlurOfSubsampledPlanes(t *testing.T) {
	src, boxes := testpic.JPEG(4, 301, 190), []Box{{0, 0.1, 0.31, 0.52}, {0.7, 0.8, 0.8, 1}}
	best := func(o *Options) { o.Size, o.Quality = 251, 100 }
	inRGB, err := processor(t, best, func(o *Options) { o.Format, o.Quality = "png", 0 }).Process(t.Context(), nil, src, boxes)
	if err != nil {
		t.Fatal(err)
	}
	direct, err := processor(t, best).Process(t.Context(), nil, src, boxes)
	if err != nil {
		t.Fatal(err)
	}
	want := pixels(t, inRGB.Data, best)
	if db, sharp := psnr(t, decode(t, direct.Data), want), psnr(t, pixels(t, src, best), want); db < 42 || db < sharp+5 {
		t.Errorf("%.1f dB from the blur before subsampling, and %.1f with no blur", db, sharp)
	}
}

// Boxes are fractions of the stored picture, whatever is then turned and cropped.
func TestBlurMovesWithThePicture(t *testing.T) {
	dir, _ := python(t, `
exif = Image.Exif(); exif[0x112] = 7
photo.save("turned.png", exif=exif)`)
	src, boxes := readFile(t, filepath.Join(dir, "turned.png")), []Box{{0.3, 0.5, 0.45, 0.7}}
	crop := func(o *Options) { o.Mode, o.Size = "center_crop", 141 }
	atOnce, err := processor(t, lossless, crop).Process(t.Context(), nil, src, boxes)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := processor(t, lossless, crop, func(o *Options) { o.Orient = false }).Process(t.Context(), nil, src, boxes)
	if err != nil {
		t.Fatal(err)
	}
	if atOnce.OriginalWidth != 141 || stored.OriginalWidth != 203 {
		t.Errorf("original widths %d and %d", atOnce.OriginalWidth, stored.OriginalWidth)
	}
	got, want, sharp := decode(t, atOnce.Data), decode(t, stored.Data), pixels(t, src, lossless, crop)
	for i := range 141 * 141 {
		if x, y := i%141, i/141; got.At(x, y) != want.At(140-y, 140-x) {
			t.Fatalf("the pictures differ at %d, %d", x, y)
		}
	}
	if got.At(56, 95) == sharp.At(56, 95) || got.At(95, 56) != sharp.At(95, 56) {
		t.Error("the blur is in the wrong place")
	}
}
