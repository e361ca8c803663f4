package imaging

import (
	"bytes"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

var mutations = flag.Int("mutations", 400, "files of damaged metadata to hold against Pillow")

// Writes files of 12x8 pixels. Those named ordinary need no new encoding.
const makeMetadata = `
import io, random, struct, zlib
random.seed(1)
os.remove("photo.png")
small = photo.resize((12, 8))
def camera(orientation, order="<"):
    exif = Image.Exif(); exif.endian = order
    exif.update({0x10f: "Maker", 0x110: "Model 1", 0x11a: 72.0, 0x11b: 72.0, 0x128: 2, 0x8769: {0x829a: 0.01, 0x927c: b"note"}, 0x8825: {1: "N"}})
    if orientation is not None: exif[0x112] = orientation
    return exif.tobytes()[6:]
def xmp(n): return random.choice([b'<x tiff:Orientation="%d"/>', b"<tiff:Orientation>%d</tiff:Orientation>"]) % n
def encoded(format, **options):
    out = io.BytesIO(); small.save(out, format, **options); return out.getvalue()
def segment(kind, body): return bytes([0xff, kind]) + struct.pack(">H", len(body) + 2) + body
def jpeg(exif, packet, more=b""):
    plain, cut = random.choice(jpegs), random.choice([len(exif)] * 4 + [random.randrange(len(exif) + 1)])
    parts = [segment(0xe1, b"Exif\0\0" + part) for part in (exif[:cut], exif[cut:]) if part]
    if packet: parts.append(segment(0xe1, b"http://ns.adobe.com/xap/1.0/\0" + packet))
    return plain[:20] + b"".join(parts) + more + plain[20:]
def chunk(name, body): return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
def text(key, value):
    return random.choice([chunk(b"tEXt", key + b"\0" + value), chunk(b"zTXt", key + b"\0\0" + zlib.compress(value)),
        chunk(b"iTXt", key + b"\0\0\0\0\0" + value), chunk(b"iTXt", key + b"\0\1\0\0\0" + zlib.compress(value))])
def png(exif, packet, change=lambda text: text):
    raw = text(b"Raw profile type exif", change(b"\nexif\n  99\n" + (b"Exif\0\0" + exif).hex("\n", 36).encode() + b"\n"))
    chunks = (random.choice([chunk(b"eXIf", exif), raw]) if exif else b"") + (text(b"XML:com.adobe.xmp", packet) if packet else b"")
    at = random.choice([33, len(plain_png) - 12])
    return plain_png[:at] + chunks + plain_png[at:]
def webp(exif, packet): return encoded("WEBP", exif=exif, xmp=packet, method=0)
def damaged(data):
    data = bytearray(data)
    for _ in range(random.randrange(4)):
        data[random.randrange(min(len(data), 100))] = random.choice([0, 1, 2, 3, 5, 6, 7, 16, random.randrange(256)])
    return bytes(data[:random.choice([None, None, None, random.randrange(len(data))])])
def write(name, data): open(name, "wb").write(data)

jpegs, plain_png = [encoded("JPEG"), encoded("JPEG", dpi=(72, 72))], encoded("PNG")
several = encoded("MPO", save_all=True, append_images=[small])
index = several[several.index(b"MPF\0"):][:86]
photoshop = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0\0\0\0\2ab" * 2
others = [(0xe2, index), (0xed, photoshop), (0xe0, b"JFIF\0\1\1"), (0xee, b"Adobe\0d"), (0xe2, b"ICC_PROFILE\0\1\1ab")]
makers = {"jpg": jpeg, "png": png, "webp": webp}
for extension, make in makers.items():
    for i, exif in enumerate([b"", camera(None), camera(0), camera(1), camera(1, ">")] * 2):
        write(f"ordinary{i}.{extension}", make(exif, xmp(1)))
write("ordinary-stale.jpg", jpeg(camera(1), xmp(6))); write("ordinary-several.jpg", several)
write("ordinary-others.jpg", jpeg(camera(1), b"", b"".join(segment(*other) for other in others[1:])))
for key in "exif", "xmp", "interlace", "bbox", "default_image", "transparency":
    for i in range(4): write(f"{key}{i}.png", plain_png[:33] + text(key.encode(), b"1") + plain_png[33:])
for i in range(count):
    exif = damaged(camera(random.choice([None, 1, 1, 1, 3, 6]), random.choice("<>")))
    packet = random.choice([b"", b"", xmp(1), xmp(6)])
    kind, other = random.choice(others)
    if i % 5 == 3: write(f"{i}.jpg", jpeg(b"", b"", segment(kind, damaged(other))))
    elif i % 10 == 4: write(f"{i}.png", png(camera(1), packet, damaged))
    else:
        extension = random.choice(list(makers))
        write(f"{i}.{extension}", makers[extension](exif, packet))
`

func TestTheDatasetsLibraryOpensWhatIsKeptAtItsSize(t *testing.T) {
	dir, _ := python(t, fmt.Sprintln("count =", *mutations)+makeMetadata)
	results, kept := t.TempDir(), 0
	processors := map[string]*Processor{}
	for _, format := range []string{"jpg", "png", "webp"} {
		processors["."+format] = processor(t, func(o *Options) { o.Mode, o.SkipReencode, o.Format, o.Quality = "no", true, format, 1 })
	}
	names := namesIn(t, dir)
	for _, name := range names {
		src, base := readFile(t, name), filepath.Base(name)
		pic, err := processors[filepath.Ext(name)].Process(t.Context(), nil, src, nil)
		if err != nil {
			t.Errorf("%s: %v", base, err)
			continue
		}
		if bytes.Equal(pic.Data, src) {
			kept++
			writeFile(t, filepath.Join(results, fmt.Sprintf("%d %d %s", pic.Width, pic.Height, base)), pic.Data)
		} else if strings.HasPrefix(base, "ordinary") {
			t.Errorf("%s was encoded anew", base)
		}
	}
	t.Logf("%d of %d were kept", kept, len(names))
	_, out := python(t, fmt.Sprintf(`
import datasets, warnings
warnings.simplefilter("ignore")
os.chdir(%q)
for name in os.listdir():
    try:
        got = datasets.Image().decode_example({"path": name, "bytes": None}).convert("RGB")
        if got.size != tuple(map(int, name.split()[:2])) or got.tobytes() != Image.open(name).convert("RGB").tobytes(): print(name, "is turned")
    except Exception as error: print(name, repr(error))
`, results))
	if out != "" {
		t.Errorf("in the datasets library:\n%s", out)
	}
}

func TestAPictureLeftAsStoredIsNotKeptForALoaderToTurn(t *testing.T) {
	dir, _ := python(t, `exif = Image.Exif(); exif[0x112] = 6; photo.save("turned.jpg", exif=exif)`)
	pic, err := process(t, readFile(t, filepath.Join(dir, "turned.jpg")), func(o *Options) { o.Mode, o.SkipReencode, o.Orient = "no", true, false })
	if err != nil || pic.Width != 203 || EXIF(pic.Data) != "{}" {
		t.Errorf("it is %d wide, with the EXIF data %s; %v", pic.Width, EXIF(pic.Data), err)
	}
}
