package imaging

import (
	"math/big"
	"math/bits"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

// hashesInPython states both hashes in the plainest way, on Pillow's decode of all
// the pixels. For each file it prints the name, phash, PDQ and its quality.
const hashesInPython = `
def waves(pixels, first, count):
    n = len(pixels)
    basis = np.cos(np.pi * np.outer(np.arange(first, first + count), np.arange(n) + 0.5) / n)
    return (basis @ pixels @ basis.T).round(6).ravel()
def digits(bits): return np.packbits(bits).tobytes().hex()
def phash(m):
    w = waves(np.array(m.convert("L").resize((32, 32), Image.LANCZOS), float), 0, 8)
    return digits(w > np.median(w))
def tents(n):
    width, offset = -(-n // 128), np.arange(n) - np.arange(n)[:, None]
    box = (offset >= -((width - 1) // 2)) & (offset <= width // 2)
    box = box / box.sum(axis=1, keepdims=True)
    return box[(2 * np.arange(64) + 1) * n // 128] @ box
def pdq(m):
    if min(m.size) < 5: return "0" * 64, 0
    luma = np.array(m.convert("RGB")) @ [0.299, 0.587, 0.114]
    if max(m.size) > 512: luma = luma[np.arange(512) * m.height // 512][:, np.arange(512) * m.width // 512]
    grid = tents(luma.shape[0]) @ luma @ tents(luma.shape[1]).T
    steps = sum((abs(np.diff(grid, axis=a)) * 100 // 255).sum() for a in (0, 1))
    w = waves(grid, 1, 16)
    return digits((w > np.median(w))[::-1]), min(int(steps) // 90, 100)

random = np.random.default_rng(1)
def clouds(w, h):
    layers = [Image.fromarray(random.integers(0, 256, (n, n, 3), np.uint8)).resize((w, h), Image.BICUBIC) for n in (5, 24)]
    return Image.blend(*layers, 0.4)
for w, h in (500, 375), (333, 511), (1100, 800), (2000, 500), (64, 64), (65, 40), (31, 129):
    clouds(w, h).save(f"{w}.jpg", quality=90)
clouds(600, 300).save("rgb.png", compress_level=0); clouds(200, 300).convert("L").save("gray.png")
clouds(200, 150).convert("CMYK").save("cmyk.jpg"); clouds(300, 200).save("a.webp"); clouds(90, 90).save("a.gif")
exif = Image.Exif(); exif[0x112] = 6
clouds(300, 200).save("turned.jpg", exif=exif)
Image.new("RGB", (99, 70), "teal").save("flat.png"); Image.new("L", (99, 70)).save("flat-black.jpg"); Image.new("L", (1, 1), 9).save("flat-dot.png")
for name in os.listdir():
    m = ImageOps.exif_transpose(Image.open(name))
    print(name, phash(m), *pdq(m))
`

func bitsApart(a, b string) (count int) {
	x, _ := new(big.Int).SetString(a, 16)
	y, _ := new(big.Int).SetString(b, 16)
	for _, word := range x.Xor(x, y).Bits() {
		count += bits.OnesCount(uint(word))
	}
	return count
}

func TestHashesMatchTheirDefinitions(t *testing.T) {
	dir, out := python(t, hashesInPython)
	p := processor(t)
	checked := 0
	for line := range strings.Lines(out) {
		want := strings.Fields(line)
		wantQuality, _ := strconv.Atoi(want[3])
		see := func(v View) {
			checked++
			allowed := 2
			if strings.HasPrefix(want[0], "flat") {
				allowed = 0
			}
			if phash := perceptual.PHash(v); len(phash) != 16 || bitsApart(phash, want[1]) > allowed {
				t.Errorf("%s has the phash %s; want %s", want[0], phash, want[1])
			}
			pdq, quality := perceptual.PDQ(v)
			if len(pdq) != 64 || max(quality-wantQuality, wantQuality-quality) > 2 || quality >= 50 && bitsApart(pdq, want[2]) > 10 {
				t.Errorf("%s has the PDQ %s of quality %d; want %s and %d", want[0], pdq, quality, want[2], wantQuality)
			}
		}
		_, err := p.ProcessWith(t.Context(), nil, readFile(t, filepath.Join(dir, want[0])), nil, Viewer{See: see, Detail: perceptual.PDQDetail})
		if err != nil {
			t.Error(want[0], err)
		}
	}
	if checked != 17 {
		t.Errorf("%d pictures were checked", checked)
	}
}
