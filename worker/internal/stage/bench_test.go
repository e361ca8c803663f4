package stage

import (
	"cmp"
	"flag"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/photos"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var resizeMode = flag.String("mode", "border", "the --resize_mode of BenchmarkLooks")

// BenchmarkLooks gives the processor time that each hash and measure adds to the work on a
// picture. They take turns at each, so that they meet the same machine.
func BenchmarkLooks(b *testing.B) {
	names := slices.Concat([]string{"nothing", row.PHashColumn, row.PDQColumn}, row.Measures())
	var runners []*Runner
	for _, name := range names {
		c := config.Default()
		c.ResizeMode = *resizeMode
		c.PerceptualHash, c.Measure = []string{name}, []string{name}
		runners = append(runners, runnerFor(b, c))
	}
	files, spent := photographs(b, 120), make([]float64, len(names))
	buffer := make([]byte, bufferSize)
	for b.Loop() {
		for n := range files {
			for i, runner := range runners {
				w := Work{Body: files[(n+17*i)%len(files)], buffer: buffer} // which the last turn has not warmed
				spent[i] -= testenv.ProcessorTime(b)
				runner.RunStages(b.Context(), &w)
				spent[i] += testenv.ProcessorTime(b)
				if w.Outcome.Status != row.Success && w.Outcome.Error != row.CauseSmall {
					b.Fatal(w.Outcome.Error)
				}
			}
		}
	}
	b.ReportMetric(1000*spent[0]/float64(b.N*len(files)), "ms/picture")
	for i := 1; i < len(names); i++ {
		b.ReportMetric(100*(spent[i]/spent[0]-1), "%"+names[i])
	}
}

// photographs returns those of -photos, or else so many JPEG files of about 500x375.
func photographs(b *testing.B, n int) (files [][]byte) {
	dir := cmp.Or(*photoFolder, b.TempDir())
	if *photoFolder == "" {
		sources, err := photos.Sources("")
		must(b, err)
		must(b, photos.Cut(sources, "jpeg", n, dir))
	}
	for _, name := range namesIn(b, dir) {
		files = append(files, readFile(b, name))
	}
	return files
}
