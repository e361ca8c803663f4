package imaging

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
)

// Puts AV1 streams into boxes of our own making: with each matrix and range, as a grid,
// and premultiplied.
const makeAVIFs = `
import struct
def box(name, *parts): return struct.pack(">I", 8 + sum(map(len, parts))) + name + b"".join(parts)
def short(*numbers): return struct.pack(f">{len(numbers)}H", *numbers)
def size(w, h): return box(b"ispe", struct.pack(">III", 0, w, h))
def coded(pixels, depth=8):
    file = cv2.imencode(".avif", pixels, [cv2.IMWRITE_AVIF_DEPTH, depth, cv2.IMWRITE_AVIF_SPEED, 10])[1].tobytes()
    config = file.index(b"av1C")
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    properties = [box(b"av1C", file[config + 4:config + 8]), size(*pixels.shape[1::-1]), box(b"pixi", bytes([0, 0, 0, 0, channels] + [depth] * channels))]
    return b"av01", file[file.index(b"mdat") + 4:], properties
def write(name, items, references=()):
    properties = [p for item in items for p in item[2]]
    numbers, sizes = iter(range(1, 128)), [len(item[1]) for item in items]
    def head(start): return box(b"ftyp", b"avif", bytes(4), b"avifmif1miaf") + box(b"meta", bytes(4),
        box(b"hdlr", bytes(8), b"pict", bytes(13)), box(b"pitm", bytes(4), short(1)),
        box(b"iloc", bytes(4), b"\x44\0", short(len(items)), *[short(i + 1, 0, 1) + struct.pack(">II", start + sum(sizes[:i]), n) for i, n in enumerate(sizes)]),
        box(b"iinf", bytes(4), short(len(items)), *[box(b"infe", b"\2\0\0\0", short(i + 1, 0), item[0], b"\0") for i, item in enumerate(items)]),
        box(b"iref", bytes(4), *[box(kind, short(source, len(to), *to)) for kind, source, to in references]),
        box(b"iprp", box(b"ipco", *properties), associations))
    associations = box(b"ipma", struct.pack(">II", 0, len(items)), *[short(i + 1) + bytes([len(item[2])] + [next(numbers) for _ in item[2]]) for i, item in enumerate(items)])
    open(name + ".avif", "wb").write(head(len(head(0)) + 8) + box(b"mdat", *[item[1] for item in items]))
def having(item, *properties): return item[0], item[1], item[2] + list(properties)
def signal(matrix, full): return box(b"colr", b"nclx", short(1, 13, matrix), bytes([full << 7]))

os.remove("photo.png")
pixels = np.array(photo) // 2 + 64 # so that no matrix takes a colour out of range
plain, deep = coded(pixels[:65, :77]), coded(pixels[:65, :77].astype(np.uint16) * 4, 10)
for matrix, full in (1, 0), (6, 0), (7, 1): write(f"matrix-{matrix}", [having(plain, signal(matrix, full))])
write("deep", [having(deep, signal(9, 0))]); write("no-signal", [plain]); write("gray", [coded(pixels[:65, :77, 0])])
write("other-matrix", [having(plain, signal(8, 1))])
tiles = [coded(pixels[y:y + 64, x:x + 64]) for y in (0, 64) for x in (0, 64, 128)]
write("grid", [(b"grid", bytes([0, 0, 1, 2]) + short(170, 100), [size(170, 100), tiles[0][2][2], signal(1, 1)]), *tiles], [(b"dimg", 1, range(2, 8))])
alpha = having(coded(np.full((65, 77), 215, np.uint8)), box(b"auxC", bytes(4), b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0"))
write("premultiplied", [plain, alpha], [(b"auxl", 2, [1]), (b"prem", 1, [2])])
`

// plannedTask is ready for an attempt, or nil.
func plannedTask(t *testing.T, p *Processor, src []byte) *task {
	task := &task{Processor: p, data: src, extension: detect(src)}
	if task.readHeader(t.Context()) != nil || task.plan() != nil {
		return nil
	}
	return task
}

func TestDav1dGivesWhatLibavifDoes(t *testing.T) {
	if !native.HasAV1 {
		t.Skip("this build has no dav1d")
	}
	dir, _ := python(t, makeAVIFs)
	p, rng := processor(t, lossless, func(o *Options) { o.MaxPixels = 1 << 18 }), rand.New(rand.NewPCG(1, 2))
	for _, path := range namesIn(t, dir) {
		name, src := filepath.Base(path), readFile(t, path)
		task := plannedTask(t, p, src)
		if task == nil || task.quick == nil {
			t.Fatalf("%s is not taken for a regular file", name)
		}
		_, err := task.attempt(t.Context(), task.quick)
		if errors.Is(err, native.ErrIrregular) != strings.HasPrefix(name, "other") {
			t.Errorf("%s in dav1d: %v", name, err)
		}
		want, err := task.attempt(t.Context(), task.general)
		if err != nil {
			t.Fatalf("%s in libavif: %v", name, err)
		}
		if db := psnr(t, pixels(t, src, lossless), decode(t, want.Data)); db < 43 {
			t.Errorf("%s: %.1f dB from libavif", name, db)
		}

		for range 40 {
			damaged := slices.Clone(src)
			damaged[rng.IntN(1+rng.IntN(len(src)))] ^= 1 << rng.IntN(8)
			checkDamagedAVIF(t, p, damaged)
		}
	}
}

// checkDamagedAVIF keeps to what is ours, as libavif is slow. A panic passes through.
func checkDamagedAVIF(t *testing.T, p *Processor, src []byte) {
	if container.ReadAVIF(src).Still == nil {
		return
	}
	task := plannedTask(t, p, src)
	if task == nil {
		return
	}
	_, err := task.attempt(t.Context(), task.quick)
	if err != nil && !errors.Is(err, errDecode) && !errors.Is(err, native.ErrIrregular) {
		t.Errorf("%v for %x", err, src)
	}
}
