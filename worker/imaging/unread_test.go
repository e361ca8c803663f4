package imaging

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAFormatThatIsNotReadIsNamed(t *testing.T) {
	dir, _ := python(t, `
photo.save("JPEG 2000.jp2"); photo.save("JPEG 2000.j2k"); photo.save("ICO.ico"); photo.save("PDF.pdf")
photo.save("BigTIFF.tif", big_tiff=True); photo.save("TIFF with JPEG compression.tif", compression="jpeg")
photo.convert("CMYK").save("this kind of TIFF.cmyk.tif"); photo.convert("F").save("this kind of TIFF.floats.tif")
photo.save("this kind of TIFF.lzma.tif", compression="lzma")
for name, start in {
    "HEIC": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "JPEG XL.bare": b"\xff\x0a", "JPEG XL.boxed": b"\0\0\0\x0cJXL \r\n\x87\n",
    "JPEG XR": b"II\xbc\1", "PSD": b"8BPS\0\1", "SVG.bare": b"<svg>", "SVG.declared": b'\xef\xbb\xbf<?xml version="1.0"?>\n<!-- a -->\n<svg>',
    ".page": b"<html><svg>", ".zeros": b"", ".xml": b"<?xml?><Error>",
}.items(): open(name, "wb").write(start + bytes(300))
os.remove("photo.png")
`)
	p := processor(t)
	for _, name := range namesIn(t, dir) {
		want := "Image decoding error"
		if format, _, _ := strings.Cut(filepath.Base(name), "."); format != "" {
			want = "unsupported image format: " + format
		}
		src := readFile(t, name)
		_, err := p.Process(t.Context(), nil, src, nil)
		wantError(t, err, want)
		if _, err := p.Screen(src[:signatureBytes]); err != nil {
			wantError(t, err, want)
		}
	}
}
