//go:build cgo

package native

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// rig holds the code for this processor and the portable code side by side.
type rig struct {
	*raster.Arena
	vector, portable *Codec
}

func newRig(t testing.TB) rig {
	r := rig{new(raster.Arena), NewCodec(), NewCodec()}
	r.portable.usePortable()
	t.Cleanup(func() {
		r.Close()
		r.vector.Close()
		r.portable.Close()
	})
	return r
}

// samples returns a picture's planes without their padding, or nil for none.
func samples(m *raster.Image) (all []byte) {
	if m == nil {
		return nil
	}
	for _, p := range m.Planes[:m.Model.Channels()] {
		for y := range p.H {
			all = append(all, p.Row(y)...)
		}
	}
	return all
}

func TestResizersAgree(t *testing.T) {
	r, rng := newRig(t), rand.New(rand.NewPCG(1, 2))
	noise := rand.NewChaCha8([32]byte{})
	filters := []raster.Filter{raster.Area, raster.Nearest, raster.Linear, raster.Cubic, raster.Lanczos, raster.Gaussian(3)}
	span := func() raster.Span {
		s := raster.Whole(1+rng.IntN(200), 1+rng.IntN(70))
		s.Skip, s.Pad = rng.IntN(s.Scaled)/2, rng.IntN(4)
		s.Len = s.Scaled - s.Skip
		s.Canvas = s.Pad + s.Len + rng.IntN(4)
		return s
	}
	for i := range 300 {
		r.Reset()
		x, y := span(), span()
		src := raster.New420(r.Arena, x.Source, y.Source)
		for _, p := range src.Planes {
			_, _ = noise.Read(p.Pix)
		}
		var results [3][]byte
		for j, codec := range []*Codec{nil, r.vector, r.portable} {
			dst := raster.New420(r.Arena, x.Canvas, y.Canvas)
			steps := raster.Place(r.Arena, dst, src, x, y, filters[i%len(filters)], [3]byte{255, 3, 128})
			if codec == nil {
				for _, step := range steps {
					step.Run()
				}
			} else if _, err := codec.Run(r.Arena, Work{Resample: steps}); err != nil {
				t.Fatal(err)
			}
			results[j] = samples(dst)
		}
		if !bytes.Equal(results[0], results[1]) || !bytes.Equal(results[0], results[2]) {
			t.Fatalf("case %d, %+v by %+v: Go, %s and portable C differ", i, x, y, Describe())
		}
	}
}

// scan decodes a whole file with our own code, or returns nil.
func (r rig) scan(c *Codec, src []byte, h *jpegfile.Header, by int) *raster.Image {
	whole, _ := r.scanPart(c, src, h, by, raster.Whole(h.W, 1), raster.Whole(h.H, 1))
	return whole
}

// scanPart decodes as much of a file as the spans need. It returns the planes
// and what the spans make of them, or nil.
func (r rig) scanPart(c *Codec, src []byte, h *jpegfile.Header, by int, x, y raster.Span) (planes, part *raster.Image) {
	planes, scans := PlanJPEG(r.Arena, src, h, func(int, float64, float64) int { return by })
	if planes == nil {
		return nil, nil
	}
	part = raster.NewImage(r.Arena, planes.Model, x.Canvas, y.Canvas)
	steps := raster.Place(r.Arena, part, planes, x, y, raster.Area, [3]byte{})
	if _, err := c.Run(r.Arena, Work{Scans: scans, Resample: steps}); err != nil {
		return nil, nil
	}
	return planes, part
}

const makeJPEGs = `
import sys, cv2, numpy as np
photo, rng = cv2.imread(sys.argv[1] + "/photo"), np.random.default_rng(1)
pictures = photo, photo[:1, :1], photo[:41, :33, 0], rng.integers(0, 256, (37, 50, 3), np.uint8), np.full((300, 300, 3), 77, np.uint8)
for i in range(120):
    cv2.imwrite(f"{sys.argv[1]}/{i}.jpg", pictures[i % 5], [int(v) for v in (
        cv2.IMWRITE_JPEG_QUALITY, rng.choice([10, 75, 95, 100]), cv2.IMWRITE_JPEG_PROGRESSIVE, i % 2,
        cv2.IMWRITE_JPEG_OPTIMIZE, rng.integers(2), cv2.IMWRITE_JPEG_RST_INTERVAL, rng.choice([0, 0, 1, 7]),
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR, rng.choice([0x111111, 0x111111, 0x221111, 0x211111, 0x121111, 0x411111]))])
`

func sampleJPEGs(t testing.TB) (files [][]byte) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "photo"), testpic.PNG(1, 157, 99), 0o666); err != nil {
		t.Fatal(err)
	}
	testenv.Python(t, makeJPEGs, dir)
	names, _ := filepath.Glob(filepath.Join(dir, "*.jpg"))
	for _, name := range names {
		file, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

func TestScansDecodeAsLibjpegDoes(t *testing.T) {
	r := newRig(t)
	for i, src := range sampleJPEGs(t) {
		h, err := jpegfile.ReadHeader(src)
		if err != nil {
			t.Fatal(err)
		}
		for by := 1; by <= 8; by *= 2 {
			r.Reset()
			got := r.scan(r.vector, src, &h, by)
			want, err := r.vector.DecodeJPEG(r.Arena, src, &h, func(int, float64, float64) int { return by }, false)
			if got == nil || err != nil {
				t.Fatalf("file %d at 1/%d was not decoded: %v", i, by, err)
			}
			if !bytes.Equal(samples(got), samples(r.scan(r.portable, src, &h, by))) {
				t.Fatalf("file %d at 1/%d: %s and portable C differ", i, by, Describe())
			}
			if h.MaxH*h.MaxV > 1 {
				got.Model, want.Model = raster.Gray, raster.Gray // libjpeg has enlarged the chroma
			}
			if !slices.EqualFunc(samples(got), samples(want), func(a, b byte) bool { return max(a, b)-min(a, b) <= 1 }) {
				t.Fatalf("file %d at 1/%d differs from libjpeg by more than rounding", i, by)
			}
		}
	}
}

// checkScans decodes any bytes with both kinds of C, whole and cropped. Each four
// bits of crop place one edge. A crop must have the pixels that the whole has.
func (r rig) checkScans(t *testing.T, src []byte, by int, crop uint16) {
	r.Reset()
	h, err := jpegfile.ReadHeader(src)
	if err != nil || h.W*h.H > 1<<18 {
		return
	}
	whole := r.scan(r.vector, src, &h, by)
	if !bytes.Equal(samples(whole), samples(r.scan(r.portable, src, &h, by))) {
		t.Fatalf("%s and portable C differ on %x", Describe(), src)
	}
	x, y := cropOf(h.W, uint8(crop)), cropOf(h.H, uint8(crop>>8))
	_, vector := r.scanPart(r.vector, src, &h, by, x, y)
	_, portable := r.scanPart(r.portable, src, &h, by, x, y)
	if !bytes.Equal(samples(vector), samples(portable)) {
		t.Fatalf("%s and portable C differ on crop %#x of %x", Describe(), crop, src)
	}
	if whole == nil {
		return
	}
	want := raster.NewImage(r.Arena, whole.Model, x.Canvas, y.Canvas)
	for _, step := range raster.Place(r.Arena, want, whole, x, y, raster.Area, [3]byte{}) {
		step.Run()
	}
	if !bytes.Equal(samples(vector), samples(want)) {
		t.Fatalf("crop %#x differs from the whole of %x", crop, src)
	}
}

// cropOf returns a span that keeps some sixteenths of n pixels.
func cropOf(n int, edges uint8) raster.Span {
	s := raster.Whole(n, 16)
	s.Skip = int(edges & 15)
	s.Len = min(1+int(edges>>4), s.Scaled-s.Skip)
	s.Canvas = s.Len
	return s
}

func TestDamagedScans(t *testing.T) {
	r, rng := newRig(t), rand.New(rand.NewPCG(3, 4))
	for _, file := range sampleJPEGs(t) {
		for range 20 {
			r.checkScans(t, damage(rng, file), 1<<rng.IntN(4), uint16(rng.Uint32()))
		}
	}
}

func damage(rng *rand.Rand, file []byte) []byte {
	file = slices.Clone(file)
	for range 1 + rng.IntN(3) {
		file[rng.IntN(1+rng.IntN(len(file)))] ^= byte(1 + rng.IntN(255))
	}
	return file
}

func FuzzScans(f *testing.F) {
	f.Add(testpic.JPEG(1, 40, 24), uint8(0), uint16(0x7474))
	for i, file := range sampleJPEGs(f) {
		if len(file) < 2000 {
			f.Add(file, uint8(i), uint16(i*547))
		}
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, src []byte, scale uint8, crop uint16) {
		r.checkScans(t, src, 1<<(scale%4), crop)
	})
}

func pngOf(w, h, colour int, stream []byte) []byte {
	header := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(w)), uint32(h)), 8, byte(colour), 0, 0, 0)
	file := container.AppendPNGChunk([]byte(container.PNGSignature), "IHDR", header)
	for part := range slices.Chunk(stream, 1000) {
		file = container.AppendPNGChunk(file, "IDAT", part)
	}
	return container.AppendPNGChunk(file, "IEND", nil)
}

func (r rig) decodePNG(c *Codec, f *container.PNG, quick bool) (*raster.Image, error) {
	rows, err := c.PNGRows(r.Arena, f, false, quick)
	if err != nil {
		return nil, err
	}
	m, err := rows.Whole(r.Arena)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// checkPNG holds both kinds of C, and both inflaters, against image/png, and reports whether that
// took the file. It also checks the zlib checksum, so it refuses more.
func (r rig) checkPNG(t *testing.T, src []byte) bool {
	r.Reset()
	f, err := container.ReadPNG(src)
	if err != nil {
		return false
	}
	want, _ := DecodePNGInGo(r.Arena, src, f)
	vector, _ := r.decodePNG(r.vector, f, HasISAL)
	portable, _ := r.decodePNG(r.portable, f, false)
	if vector != nil && portable != nil && !bytes.Equal(samples(vector), samples(portable)) {
		t.Fatalf("%s and portable C differ on %x", Describe(), src)
	}
	if want != nil && (vector == nil || !bytes.Equal(samples(portable), samples(want))) {
		t.Fatalf("we differ from image/png on %x", src)
	}
	return want != nil
}

// filteredRows returns a zlib stream of rows with every filter, rare bytes for
// long codes, and matches near and far.
func filteredRows(rng *rand.Rand, size, rows int) []byte {
	var data []byte
	for len(data) < size*rows {
		if back := 1 + rng.IntN(1<<rng.IntN(16)); rng.IntN(9) == 0 && back <= len(data) {
			for range rng.IntN(2 << rng.IntN(9)) {
				data = append(data, data[len(data)-back])
			}
		}
		data = append(data, byte(rng.ExpFloat64()*5))
	}
	for y := range rows {
		data[y*size] = byte(rng.IntN(5))
	}
	var b bytes.Buffer
	z, _ := zlib.NewWriterLevel(&b, []int{flate.HuffmanOnly, 0, 1, 6, 9}[rng.IntN(5)])
	for part := range slices.Chunk(data[:size*rows], 1<<(6+rng.IntN(12))) {
		_, _ = z.Write(part)
		_ = z.Flush()
	}
	_ = z.Close()
	return b.Bytes()
}

func TestPNGDecodesAsGoDoes(t *testing.T) {
	r, rng := newRig(t), rand.New(rand.NewPCG(5, 6))
	for i := range 48 {
		w, h, channels := 1+rng.IntN(200), 1+rng.IntN(120), 1+i%4
		if i%6 == 5 { // more than is inflated at a time
			w, h = 400/channels, 500+h
		}
		colour := []int{container.PNGGray, container.PNGGrayAlpha, container.PNGColor, container.PNGColorAlpha}[i%4]
		stream := filteredRows(rng, 1+w*channels, h)
		if !r.checkPNG(t, pngOf(w, h, colour, stream)) {
			t.Fatalf("case %d is no PNG file", i)
		}
		for range 3 {
			r.checkPNG(t, pngOf(w, h, colour, damage(rng, stream)))
		}

		short := pngOf(w, h+1, colour, stream)
		f, _ := container.ReadPNG(short)
		if _, err := r.decodePNG(r.vector, f, HasISAL); err == nil {
			t.Fatalf("case %d passed with a row missing", i)
		}
	}
}

func FuzzInflate(f *testing.F) {
	rng := rand.New(rand.NewPCG(7, 8))
	for range 10 {
		f.Add(filteredRows(rng, 1+3*30, 20))
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, stream []byte) { r.checkPNG(t, pngOf(30, 20, container.PNGColor, stream)) })
}
