package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// sizeOnDisk measures a dataset, less its stats files and its card.
func sizeOnDisk(w *e2e.World, dataset string) (bytes int64, files int) {
	for name := range w.Digests(dataset) {
		if name == "README.md" {
			continue
		}
		info, err := os.Stat(w.Path(dataset, name))
		w.Must(err)
		bytes += info.Size()
		files++
	}
	return bytes, files
}

func TestSizeOnDiskIsShown(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{})
	w.List("list.csv", 30, "")
	for _, format := range []string{"webdataset", "files"} {
		job := w.Job("download", "list.csv", format, 10, "--output_format", format)
		w.Start(append(job, "--range", "0")...).Expect(0, "On disk: ")
		w.Start("status", format).Expect(0, " kB of ~")
		summary := w.Run(append(job, "--log_format", "json")...).Stdout
		want, _ := sizeOnDisk(w, format)
		for _, output := range []string{summary, w.Run("status", format, "--json").Stdout} {
			var got struct {
				Bytes int64 `json:"disk_bytes"`
			}
			w.Must(json.Unmarshal([]byte(output), &got))
			if got.Bytes != want {
				t.Errorf("%d bytes are on disk, but it says %s", want, output)
			}
		}
		w.Start("report", format, "--output", "-").Expect(0, fmt.Sprintf("<dt>On disk</dt><dd>%.1f kB", float64(want)/1000))
	}
}
