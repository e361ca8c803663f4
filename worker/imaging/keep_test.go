package imaging

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
)

type chunk struct{ name, body string }

// pngOf returns an RGB file with the chunks given between its header and its end.
func pngOf(w, h uint32, depth byte, chunks ...chunk) []byte {
	header := binary.BigEndian.AppendUint32(nil, w)
	header = binary.BigEndian.AppendUint32(header, h)
	header = append(header, depth, container.PNGColor, 0, 0, 0)
	file := container.AppendPNGChunk([]byte(container.PNGSignature), "IHDR", header)
	for _, c := range chunks {
		file = container.AppendPNGChunk(file, c.name, []byte(c.body))
	}
	return container.AppendPNGChunk(file, "IEND", nil)
}

// deflatedZeros returns a zlib stream of n zeros.
func deflatedZeros(t testing.TB, n int) string {
	var out strings.Builder
	z := zlib.NewWriter(&out)
	if _, err := z.Write(make([]byte, n)); err != nil || z.Close() != nil {
		t.Fatal("zeros were not deflated")
	}
	return out.String()
}

func TestOnlyWhatPillowOpensIsKept(t *testing.T) {
	dir, _ := python(t, `photo.save("a.webp"); photo.save("exif.webp", exif=b"Exif\0\0II*\0" + bytes(40))`)
	webp, extended := readFile(t, filepath.Join(dir, "a.webp")), readFile(t, filepath.Join(dir, "exif.webp"))
	otherCanvas := slices.Clone(extended)
	otherCanvas[24]++
	jpeg := testpic.JPEG(1, 40, 40)
	unended, end := jpeg[:len(jpeg)-2], jpeg[len(jpeg)-2:]
	data := chunk{"IDAT", deflatedZeros(t, 4*(1+3*4))}
	png := func(chunks ...chunk) []byte { return pngOf(4, 4, 8, chunks...) }
	atLimit, pastLimit := deflatedZeros(t, 1<<20), deflatedZeros(t, 1<<20+300)

	harmless := map[string][]byte{
		"bytes after the end.jpg":  slices.Concat(jpeg, []byte("<html>")),
		"comment at the end.jpg":   slices.Concat(unended, []byte("\xff\xfe\x00\x03x"), end),
		"profile at the limit.png": png(chunk{"iCCP", "p\x00\x00" + atLimit}, data),
		"broken text.png":          png(chunk{"zTXt", "k\x00\x00none"}, data),
		"plain.webp":               webp,
		"extended.webp":            extended,
	}
	harmful := map[string][]byte{
		"large profile.png":            png(chunk{"iCCP", "p\x00\x00" + pastLimit}, data),
		"large text.png":               png(chunk{"zTXt", "k\x00\x00" + pastLimit}, data),
		"large text at the end.png":    png(data, chunk{"zTXt", "k\x00\x00" + pastLimit}),
		"large international text.png": png(chunk{"iTXt", "k\x00\x01\x00en\x00k\x00" + pastLimit}, data),
		"much text.png":                png(append(slices.Repeat([]chunk{{"zTXt", "k\x00\x00" + atLimit}}, 65), data)...),
		"unknown method.png":           png(chunk{"zTXt", "k\x00\x07x"}, data),
		"short chunk.png":              png(chunk{"pHYs", "x"}, data),
		"cut in its EXIF data.webp":    extended[:len(extended)-9],
		"another canvas.webp":          otherCanvas,
	}
	if Tuned { // Go's decoders refuse these
		harmful["no end marker.jpg"] = unended
		harmful["unknown marker.jpg"] = slices.Concat(unended, []byte("\xff\x05\x00\x02"), end)
		harmful["wrong zlib checksum.png"] = png(chunk{"IDAT", data.body[:len(data.body)-4] + "evil"})
		harmful["wrong checksum.png"] = bytes.Replace(png(chunk{"tEXt", "k\x00good"}, data), []byte("good"), []byte("evil"), 1)
		harmful["split data.png"] = png(chunk{"IDAT", data.body[:3]}, chunk{"tEXt", "k\x00v"}, chunk{"IDAT", data.body[3:]})
	}

	results, refused := t.TempDir(), t.TempDir()
	for kept, files := range map[bool]map[string][]byte{true: harmless, false: harmful} {
		for name, src := range files {
			pic, err := process(t, src, func(o *Options) {
				o.Mode, o.SkipReencode, o.Format, o.Quality = "no", true, filepath.Ext(name)[1:], 9
			})
			if err != nil || bytes.Equal(pic.Data, src) != kept {
				t.Errorf("%s: kept should be %v; %v", name, kept, err)
			}
			writeFile(t, filepath.Join(results, name), pic.Data)
			if !kept {
				writeFile(t, filepath.Join(refused, name), src)
			}
		}
	}
	_, out := python(t, fmt.Sprintf(`
def opens(path):
    try: return Image.open(path).convert("RGB") is not None
    except Exception: return False
for folder, want in (%q, True), (%q, False):
    for name in os.listdir(folder):
        if opens(os.path.join(folder, name)) != want: print(name, "should open:", want)
`, results, refused))
	if out != "" {
		t.Errorf("in Pillow:\n%s", out)
	}
}
