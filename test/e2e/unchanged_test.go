package e2e_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// dataFiles returns a dataset's samples and metadata, by path.
func dataFiles(w *e2e.World, dataset string) map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	w.Must(filepath.Walk(w.Path(dataset), func(path string, info fs.FileInfo, err error) error {
		aside := strings.Contains(path, "/_job/") || strings.HasSuffix(path, "_stats.json") || filepath.Base(path) == "sizes.json"
		if err == nil && !info.IsDir() && !aside && filepath.Ext(path) != ".md" {
			files[path] = info
		}
		return err
	}))
	return files
}

// rewritten names those of the files that have been replaced since.
func rewritten(w *e2e.World, files map[string]fs.FileInfo) (names []string) {
	for path, before := range files {
		now, err := os.Stat(path)
		w.Must(err)
		if !os.SameFile(before, now) || !before.ModTime().Equal(now.ModTime()) {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names
}

func TestARetryThatChangesOnlyACauseWritesOnlyMetadata(t *testing.T) {
	for _, format := range []string{"webdataset", "files", "parquet", "tfrecord", "imagefolder"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			var gone atomic.Bool
			w := e2e.New(t, standin.Options{OnRequest: func(r *http.Request) {
				if gone.Load() && r.URL.Query().Get("row") == "19" {
					r.URL.RawQuery = "status=410"
				}
			}})
			list := w.List("list.csv", 20, "")
			flags := []string{"--output_format", format, "--save_response_details"}
			if format == "imagefolder" {
				flags = append(flags, "--label_col", "caption")
			}
			w.Run(w.Job("download", list, "out", 10, flags...)...)
			data := dataFiles(w, "out")
			gone.Store(true)
			w.Run("retry", "out", "--causes", "404")
			if written := rewritten(w, data); !slices.Equal(written, []string{"00001.parquet"}) {
				t.Errorf("it wrote %v", written)
			}
			w.Run(w.Job("download", list, "clean", 10, flags...)...)
			w.Same("clean", "out")
			w.Run("verify", "out")
		})
	}
}

func TestRetryCopiesNoDamage(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", w.List("list.csv", 10, ""), "out", 10)...)
	w.Must(os.Truncate(w.Path("out/00000.tar"), 4096))
	w.Start("retry", "out", "--causes", "404").Expect(1, "00000.tar", "it has 4096 bytes")
}
