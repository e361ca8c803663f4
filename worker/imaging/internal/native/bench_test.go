//go:build cgo

package native

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/image/draw"

	"github.com/img2dataset-go/img2dataset-go/test/kit/photos"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// photographs returns 24 pictures of one of the benchmark's sets.
func photographs(b *testing.B, set string) (files [][]byte) {
	sources, err := photos.Sources("")
	if err != nil {
		testenv.Missing(b, "%v", err)
	}
	dir := b.TempDir()
	check(b, photos.Cut(sources, set, 24, dir))
	names, err := filepath.Glob(filepath.Join(dir, "*"))
	check(b, err)
	for _, name := range names {
		file, err := os.ReadFile(name)
		check(b, err)
		files = append(files, file)
	}
	return files
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// compare reports the CPU time that each way takes for one of n pictures. They
// take turns, so that other load on the machine falls on all alike.
func (r rig) compare(b *testing.B, n int, ways map[string]func(i int)) {
	spent := map[string]time.Duration{}
	for b.Loop() {
		for name, way := range ways {
			start := cpuTime(b)
			for i := range n {
				r.Reset()
				way(i)
			}
			spent[name] += cpuTime(b) - start
		}
	}
	for name, total := range spent {
		b.ReportMetric(total.Seconds()*1000/float64(b.N*n), name+"-ms")
	}
}

// BenchmarkPNGBesideLibraries sets our whole decode beside image/png's.
func BenchmarkPNGBesideLibraries(b *testing.B) {
	r, files := newRig(b), photographs(b, "png")
	var headers []*container.PNG
	for _, file := range files {
		f, err := container.ReadPNG(file)
		check(b, err)
		headers = append(headers, f)
	}
	r.compare(b, len(files), map[string]func(int){
		"ours": func(i int) {
			_, err := r.decodePNG(r.vector, headers[i], HasISAL)
			check(b, err)
		},
		"image/png": func(i int) {
			_, err := png.Decode(bytes.NewReader(files[i]))
			check(b, err)
		},
	})
}

// BenchmarkJPEGBesideLibraries decodes at full size and resizes to half: with our
// code, with libjpeg decoding, and with x/image resizing.
func BenchmarkJPEGBesideLibraries(b *testing.B) {
	r, files := newRig(b), photographs(b, "jpeg")
	fullSize := func(int, float64, float64) int { return 1 }
	ours := func(i int) (*raster.Image, *Scans) {
		h, err := jpegfile.ReadHeader(files[i])
		check(b, err)
		return PlanJPEG(r.Arena, files[i], &h, fullSize)
	}
	resize := func(m *raster.Image, scans *Scans, w, h int) {
		out := raster.New420(r.Arena, w, h)
		steps := raster.Place(r.Arena, out, m, raster.Whole(m.W, w), raster.Whole(m.H, h), raster.Area, [3]byte{})
		_, err := r.vector.Run(r.Arena, Work{Scans: scans, Resample: steps})
		check(b, err)
	}
	r.compare(b, len(files), map[string]func(int){
		"ours": func(i int) {
			m, scans := ours(i)
			resize(m, scans, m.W/2, m.H/2)
		},
		"libjpeg": func(i int) {
			h, err := jpegfile.ReadHeader(files[i])
			check(b, err)
			m, err := r.vector.DecodeJPEG(r.Arena, files[i], &h, fullSize, false)
			check(b, err)
			resize(m, nil, m.W/2, m.H/2)
		},
		"x/image": func(i int) {
			m, scans := ours(i)
			_, err := r.vector.Run(r.Arena, Work{Scans: scans, Whole: true})
			check(b, err)
			out := image.NewRGBA(image.Rect(0, 0, m.W/2, m.H/2))
			draw.BiLinear.Scale(out, out.Rect, m.Std(r.Arena), image.Rect(0, 0, m.W, m.H), draw.Src, nil)
		},
	})
}
