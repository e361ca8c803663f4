package imaging

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

// Writes a large picture of each kind that takes memory in its own way. Noise is
// the worst case for the encoders.
const makeLargePictures = `
import struct, zlib
def chunk(name, body): return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
def deflate(rows):
    z = zlib.compressobj(1)
    return b"".join(z.compress(row) for row in rows) + z.flush()
def png(name, w, h, depth, colour, passes=((1, 1, 0, 0),)):
    size = {0: 1, 2: 3, 6: 4}[colour] * depth // 8
    rows = (b"\0" + b"p" * size * len(range(x, w, dx)) for dx, dy, x, y in passes for _ in range(y, h, dy))
    header = struct.pack(">IIBBBBB", w, h, depth, colour, 0, 0, len(passes) > 1)
    open(name, "wb").write(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", deflate(rows)) + chunk(b"IEND", b""))
def tiff(name, w, h, depth, compression, strips):
    rows = [b"p" * (w * 3 * depth // 8)] * (h // strips)
    data = deflate(rows) if compression == 8 else b"".join(rows)
    lists = struct.pack(f"<4H{2 * strips}I", *[depth] * 4, *[16 + 8 * strips] * strips, *[len(data)] * strips)
    offsets, counts = (16, 16 + 4 * strips) if strips > 1 else (24, len(data))
    tags = ((256, 4, 1, w), (257, 4, 1, h), (258, 3, 3, 8), (259, 4, 1, compression), (262, 4, 1, 2),
        (273, 4, strips, offsets), (277, 4, 1, 3), (278, 4, 1, len(rows)), (279, 4, strips, counts))
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags) + bytes(4)
    open(name, "wb").write(b"II*\0" + struct.pack("<I", 8 + len(lists) + len(data)) + lists + data + directory)

os.remove("photo.png")
png("90MP-16.png", 10000, 9000, 16, 2)
png("alpha.png", 4000, 3000, 8, 6)
png("thin.png", 1, 1000000, 8, 2)
png("wide.png", 1000000, 1, 8, 2)
png("interlaced-16.png", 4000, 3000, 16, 6, ((8, 8, 0, 0), (8, 8, 4, 0), (4, 8, 0, 4), (4, 4, 2, 0), (2, 4, 0, 2), (2, 2, 1, 0), (1, 2, 0, 1)))
tiff("90MP-16.tiff", 10000, 9000, 16, 8, 1000)
tiff("one-strip-16.tiff", 4000, 3000, 16, 8, 1)
tiff("uncompressed.tiff", 4000, 3000, 8, 1, 1)
large = photo.resize((4000, 3000))
clear = large.copy(); clear.putalpha(Image.linear_gradient("L").resize(large.size))
large.save("baseline.jpg"); large.save("progressive.jpg", progressive=True, subsampling=0)
large.convert("CMYK").save("progressive-cmyk.jpg", progressive=True)
large.save("adobe.jpg", icc_profile=profiles["adobe"]); large.convert("CMYK").save("inks.jpg", icc_profile=small_inks)
large.save("rgb.bmp"); large.convert("L").save("gray.gif")
large.save("lossy.webp", method=0); clear.save("alpha.webp", method=0); clear.save("lossless.webp", lossless=True, method=0, quality=0)
cv2.imwrite("90MP.avif", np.full((9000, 10000, 3), 99, np.uint8), [cv2.IMWRITE_AVIF_SPEED, 10])
pixels, fast = np.array(clear.resize((2400, 1800))), [cv2.IMWRITE_AVIF_SPEED, 10]
cv2.imwrite("8.avif", pixels[:, :, :3], fast); cv2.imwrite("alpha-8.avif", pixels, fast)
cv2.imwrite("alpha-10.avif", pixels.astype(np.uint16) * 4, fast + [cv2.IMWRITE_AVIF_DEPTH, 10])
Image.fromarray(np.random.default_rng(1).integers(0, 256, (1500, 2000, 3), np.uint8)).save("noise.jpg", quality=90)
`

// BenchmarkMemory holds each estimate against the rise of the resident size.
func BenchmarkMemory(b *testing.B) {
	dir, _ := python(b, profilesInPython(b)+makeLargePictures)
	_, err := process(b, readFile(b, filepath.Join(dir, "8.avif")), func(o *Options) { o.Format = "webp" })
	if err != nil { // this compiled the WebAssembly, which then stays
		b.Fatal(err)
	}
	limited := func(o *Options) { o.MaxMemory, o.ToSRGB = 4<<30, true }
	for _, name := range namesIn(b, dir) {
		b.Run(filepath.Base(name), func(b *testing.B) { measureMemory(b, processor(b, limited), readFile(b, name), nil) })
	}
	whole := func(format string, quality int) *Processor {
		return processor(b, limited, func(o *Options) { o.Mode, o.Format, o.Quality = "no", format, quality })
	}
	for _, name := range []string{"progressive", "adobe", "inks"} {
		b.Run("whole-"+name, func(b *testing.B) {
			measureMemory(b, whole("jpg", 95), readFile(b, filepath.Join(dir, name+".jpg")), nil)
		})
	}
	noise := readFile(b, filepath.Join(dir, "noise.jpg"))
	b.Run("to-jpg", func(b *testing.B) { measureMemory(b, whole("jpg", 100), noise, nil) })
	b.Run("to-png", func(b *testing.B) { measureMemory(b, whole("png", 3), noise, nil) })
	b.Run("to-webp", func(b *testing.B) { measureMemory(b, whole("webp", 100), noise, nil) })
	b.Run("to-lossless-webp", func(b *testing.B) { measureMemory(b, whole("webp", 101), noise, nil) })
	b.Run("photo-to-lossless-webp", func(b *testing.B) {
		p := processor(b, limited, func(o *Options) { o.Size, o.Format, o.Quality = 1500, "webp", 101 })
		measureMemory(b, p, readFile(b, filepath.Join(dir, "baseline.jpg")), nil)
	})
	b.Run("blur", func(b *testing.B) { measureMemory(b, whole("jpg", 100), noise, []Box{{0, 0, 0.01, 0.01}}) })
}

func measureMemory(b *testing.B, p *Processor, src []byte, boxes []Box) {
	t := &task{Processor: p, data: src, extension: detect(src), boxes: boxes}
	if t.readHeader(b.Context()) != nil || t.plan() != nil {
		b.Fatal("the picture is refused")
	}
	t.findTransform()
	estimate := float64(t.footprint(t.first()).total()) / (1 << 20)
	if estimate > float64(p.options.MaxMemory>>20) {
		b.Skipf("this build would need %.0f MiB", estimate)
	}
	var peak, left float64
	for b.Loop() {
		debug.FreeOSMemory()
		writeFile(b, "/proc/self/clear_refs", []byte("5")) // resets the peak
		before := residentMiB(b, "VmRSS")
		if _, err := p.Process(b.Context(), nil, src, boxes); err != nil {
			b.Fatal(err)
		}
		peak = max(peak, residentMiB(b, "VmHWM")-before)
		left = max(left, residentMiB(b, "VmRSS")-before)
	}
	b.ReportMetric(estimate, "MiB-estimated")
	b.ReportMetric(peak, "MiB-peak")
	b.ReportMetric(left, "MiB-left")
	if peak > estimate {
		b.Errorf("the peak of %.0f MiB is above the estimate of %.0f", peak, estimate)
	}
}

func residentMiB(b *testing.B, field string) float64 {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		b.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		b.Fatal(err)
	}
	return kib / 1024
}
