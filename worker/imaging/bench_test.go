package imaging

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/photos"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// photographs returns n pictures of one of the benchmark's sets.
func photographs(t testing.TB, set string, n int) [][]byte {
	t.Helper()
	sources, err := photos.Sources("")
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	if !Tuned {
		t.Skip("cutting JPEG files needs cgo")
	}
	dir := t.TempDir()
	if err := photos.Cut(sources, set, n, dir); err != nil {
		t.Fatal(err)
	}
	var files [][]byte
	for _, name := range namesIn(t, dir) {
		files = append(files, readFile(t, name))
	}
	return files
}

func namesIn(t testing.TB, dir string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, "*"))
	if err != nil || len(names) == 0 {
		t.Fatalf("no files in %s: %v", dir, err)
	}
	return names
}

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func BenchmarkProcess(b *testing.B) {
	for _, set := range []struct {
		name string
		n    int
	}{{"jpeg", 120}, {"mixed", 240}, {"large", 12}, {"png", 48}, {"webp", 48}, {"avif", 12}} {
		b.Run(set.name, func(b *testing.B) {
			files, p := photographs(b, set.name, set.n), processor(b)
			var pic Picture
			for b.Loop() {
				for _, file := range files {
					var err error
					pic, err = p.Process(b.Context(), pic.Data, file, nil)
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			each := b.Elapsed().Seconds() / float64(b.N*len(files))
			b.ReportMetric(each*1000, "ms/picture")
			if floor, err := photos.Floor(files); err == nil {
				b.ReportMetric(each/floor.Seconds(), "floors")
			}
		})
	}
}
