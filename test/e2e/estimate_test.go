package e2e_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

type figure struct{ Value, Margin float64 }

type estimate struct {
	Rows, Images, Files figure
	DownloadBytes       figure `json:"download_bytes"`
	DiskBytes           figure `json:"disk_bytes"`
	CoreHours           figure `json:"core_hours"`
	Hosts               []struct {
		Host string
		Rows figure
	}
	Sample struct {
		Rows      int64
		FilesRead int `json:"files_read"`
	}
}

// sortedWorld has a list of 1,800 rows in 18 files, sorted by host. Its start is
// unlike the rest: later hosts have more dead links, larger pictures and higher scores.
func sortedWorld(t *testing.T, port int) *e2e.World {
	t.Parallel()
	pictures := map[string][]byte{}
	for size := range 6 {
		pictures[fmt.Sprint(size)] = testpic.JPEG(uint64(size), 40+10*size, 40+8*size)
	}
	w := e2e.New(t, standin.Options{Port: port, Picture: func(name string) []byte { return pictures[name] }})
	for file := range 18 {
		host := min(file/2, 5) // the last has 800 rows
		list := "url,caption,score\n"
		for row := range 100 {
			picture := host
			if row%20 < 2*host {
				picture = 404
			}
			url := w.Web.URL("http", fmt.Sprintf("h%d.test", host), fmt.Sprintf("/pic/%d?row=%d", picture, 100*file+row))
			list += fmt.Sprintf("%s,picture %d,%d\n", url, row, row*37%100+3*file)
		}
		w.Write(fmt.Sprintf("list/%02d.csv", file), list)
	}
	return w
}

// The samples are seeded, so an error bar that holds once holds every time.
func TestEstimateHoldsAgainstADownload(t *testing.T) {
	for name, c := range map[string]struct {
		flags   []string
		busiest float64 // the rows of h5.test, if they are known
		port    int     // fixed where --sample goes by the URLs
	}{
		"all rows":         {busiest: 800},
		"where":            {flags: []string{"--where", "score >= 80", "--output_format", "files"}, busiest: 484},
		"classes":          {flags: []string{"--output_format", "imagefolder", "--label_col", "score"}},
		"a number of rows": {flags: []string{"--sample", "400", "--output_format", "tfrecord"}, port: 8001},
		"a share of them":  {flags: []string{"--sample", "0.25", "--output_format", "parquet"}, port: 8002},
	} {
		t.Run(name, func(t *testing.T) {
			w := sortedWorld(t, c.port)
			var did struct {
				Rows, Successes float64
				DiskBytes       float64 `json:"disk_bytes"`
			}
			summary := w.Run(w.Job("download", "list", "out", 70, append(c.flags, "--log_format", "json")...)...).Stdout
			w.Must(json.Unmarshal([]byte(summary), &did))
			_, files := sizeOnDisk(w, "out")
			var downloaded int64 // the summary's count has the control requests too
			for _, stats := range w.Stats("out") {
				downloaded += stats.Bytes
				files++
			}

			for filesRead, widest := range map[int]float64{18: 0.25, 8: 0.6} {
				var e estimate
				before := w.Web.Requests()
				flags := slices.Concat(c.flags, []string{"--rows", "200", "--files", fmt.Sprint(filesRead), "--json"})
				w.Must(json.Unmarshal([]byte(w.Run(w.Job("estimate", "list", "out", 70, flags...)...).Stdout), &e))
				if requests := w.Web.Requests() - before; requests > 300 || e.Sample.Rows < 180 || e.Sample.FilesRead > filesRead || e.CoreHours.Value <= 0 {
					t.Errorf("%d requests for %+v", requests, e)
				}
				holds := func(what string, f figure, truth float64) {
					t.Logf("%d files, %s: %.0f ± %.0f, and truly %.0f", filesRead, what, f.Value, f.Margin, truth)
					if math.Abs(f.Value-truth) > f.Margin || f.Margin > widest*truth {
						t.Errorf("%s is off, or its margin is over %v of it", what, widest)
					}
				}
				holds("rows", e.Rows, did.Rows)
				holds("images", e.Images, did.Successes)
				holds("bytes to download", e.DownloadBytes, float64(downloaded))
				holds("bytes on disk", e.DiskBytes, did.DiskBytes)
				holds("files", e.Files, float64(files))
				if e.Hosts[0].Host != "h5.test" {
					t.Errorf("the busiest hosts are %+v", e.Hosts)
				}
				if c.busiest > 0 && filesRead == 18 {
					holds("the busiest host's rows", e.Hosts[0].Rows, c.busiest)
				}
			}
		})
	}
}

func TestEstimateOfAShortListIsExactAndKeepsNothing(t *testing.T) {
	w := world(t)
	w.Must(os.Mkdir(w.Path("scratch"), 0o777))
	job := w.Job("estimate", w.List("list.csv", 60, ""), "out", 25, "--scratch_dir", "scratch", "--distributor", "slurm", "--host_rate", "1000")
	w.Start(job...).Expect(0, "From 60 rows of the whole list", "rows:        60\n", "images:      54 (90", "files:       9\n",
		"h0.test: 10 rows, at least", "10.0%  "+notFound)
	w.Start(append(job, "--where", "caption == 'none'")...).Expect(1, "no row of the list is left")
	w.Start(append(job, "--rows", "3")...).Expect(2, "at least 25")

	w.List("list.csv", 30, "fault=hang")
	before := w.Web.Requests()
	p := w.Start(append(job, "--timeout", "100")...)
	w.Await("the sample is under way", func() bool { return w.Web.Requests() > before })
	w.Must(p.Process.Signal(syscall.SIGTERM))
	p.Expect(128 + int(syscall.SIGTERM))

	left, _ := filepath.Glob(w.Path("scratch/*"))
	_, err := os.Stat(w.Path("out"))
	if len(left) > 0 || err == nil {
		t.Errorf("it left %s, or made the output folder", strings.Join(left, ", "))
	}
}
