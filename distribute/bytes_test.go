package distribute

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

const suppliedRows = 20

// widthOf tells the rows' pictures apart, however they are encoded. Rows 3, 10 and 17 share a URL.
func widthOf(n int) int {
	if n%7 == 3 {
		n = 3
	}
	return 20 + n
}

type filler func(context.Context, prepare.Config, Options) (worker.Progress, error)

func fromTheWeb(t *testing.T) (prepare.Config, filler) {
	testenv.Isolated(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		width, _ := strconv.Atoi(r.URL.Path[1:])
		_, _ = w.Write(testpic.JPEG(uint64(width), width, 16))
	}))
	t.Cleanup(server.Close)
	list := "url,n\n"
	for n := range suppliedRows {
		list += fmt.Sprintf("%s/%d,%d\n", server.URL, widthOf(n), n)
	}
	config := prepare.DefaultConfig()
	config.URLList = []string{filepath.Join(t.TempDir(), "list.csv")}
	must(t, os.WriteFile(config.URLList[0], []byte(list), 0o666))
	config.OutputFolder, config.OutputFormat = filepath.Join(t.TempDir(), "out"), "webdataset"
	config.SaveAdditionalColumns, config.ResizeMode, config.NumberSamplePerShard = []string{"n"}, "no", 7
	return config, Download
}

func fromADataset(t *testing.T) (prepare.Config, filler) {
	source, download := fromTheWeb(t)
	source.NumberSamplePerShard = 9
	_, err := download(t.Context(), source, Options{})
	must(t, err)
	return exportOf(t, source.OutputFolder), Export
}

// TestByteSources holds every source of pictures to one contract, in every pass that takes from it.
func TestByteSources(t *testing.T) {
	for name, source := range map[string]func(*testing.T) (prepare.Config, filler){
		"the web":   fromTheWeb,
		"a dataset": fromADataset,
		"a dataset, made anew": func(t *testing.T) (prepare.Config, filler) {
			config, fill := fromADataset(t)
			config.DisableAllReencoding = false
			return config, fill
		},
	} {
		for step, check := range map[string]func(*testing.T, filled){
			"a lost picture comes back":      lostPictureComesBack,
			"a shard is made again alike":    shardIsMadeAgainAlike,
			"a removed row is not asked for": removedRowIsNotSupplied,
			"a dry run takes nothing":        dryRunTakesNothing,
		} {
			t.Run(name+"/"+step, func(t *testing.T) {
				t.Parallel()
				config, fill := source(t)
				progress, err := fill(t.Context(), config, Options{})
				must(t, err)
				f := filled{dir: config.OutputFolder, rows: readBack(t, config.OutputFolder)}
				for n, saved := range f.rows {
					if saved.n != n || saved.Width != widthOf(n) || len(saved.Image) == 0 {
						t.Fatalf("place %d has row %d, with %d bytes and a width of %d", n, saved.n, len(saved.Image), saved.Width)
					}
				}
				if len(f.rows) != suppliedRows || progress.NewSuccesses != suppliedRows || progress.Bytes == 0 {
					t.Fatalf("%d rows are there, after %+v", len(f.rows), progress)
				}
				f.config, err = SavedConfig(t.Context(), f.dir, "")
				must(t, err)
				check(t, f)
			})
		}
	}
}

type filled struct {
	dir    string
	config prepare.Config
	rows   []savedRow
}

// resume wants so many rows to be supplied.
func (f filled) resume(t *testing.T, opts Options, supplied int64) {
	t.Helper()
	resumed, err := Resume(t.Context(), Resumption{Dataset: f.dir}, opts)
	if err != nil || resumed.Progress.NewRows != supplied {
		t.Fatalf("got %+v, %v; want %d rows supplied", resumed.Progress, err, supplied)
	}
}

// wantPictures wants all but that of one row, which was removed.
func (f filled) wantPictures(t *testing.T, removed int) {
	t.Helper()
	for n, saved := range readBack(t, f.dir) {
		if row.IsRemoved(saved.Error) != (n == removed) || bytes.Equal(saved.Image, f.rows[n].Image) == (n == removed) {
			t.Errorf("row %d has %d bytes, and the cause %q", n, len(saved.Image), saved.Error)
		}
	}
}

func (f filled) dropShard(t *testing.T) {
	for _, suffix := range []string{".tar", ".parquet", "_stats.json"} {
		must(t, os.Remove(f.dir+"/00001"+suffix))
	}
}

func lostPictureComesBack(t *testing.T, f filled) {
	tar, err := os.ReadFile(f.dir + "/00001.tar")
	must(t, err)
	clear(tar[bytes.Index(tar, f.rows[8].Image):][:100])
	must(t, os.WriteFile(f.dir+"/00001.tar", tar, 0o666))
	found, err := Verify(t.Context(), f.config, Options{})
	must(t, err)
	var supplied int64
	must(t, Repair(t.Context(), f.config, found, Options{Progress: func(p worker.Progress) { supplied = p.NewRows }}))
	if supplied != 1 {
		t.Errorf("%d rows were supplied for the one that was lost", supplied)
	}
	f.wantPictures(t, -1)
}

func shardIsMadeAgainAlike(t *testing.T, f filled) {
	f.dropShard(t)
	f.resume(t, Options{}, 7)
	f.wantPictures(t, -1)
}

func removedRowIsNotSupplied(t *testing.T, f filled) {
	_, err := Remove(t.Context(), f.config, Removal{Where: "width == 28"}, Options{})
	must(t, err)
	f.dropShard(t)
	f.resume(t, Options{}, 6)
	f.wantPictures(t, 8)
}

func dryRunTakesNothing(t *testing.T, f filled) {
	f.dropShard(t)
	var commands strings.Builder
	f.resume(t, Options{DryRun: &commands, Binary: "img2dataset-go"}, 0)
	if len(readBack(t, f.dir)) != suppliedRows-7 || !strings.Contains(commands.String(), " worker ") {
		t.Errorf("the shard was made, or no worker is among %q", commands.String())
	}
}
