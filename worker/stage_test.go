package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// newShape is all that it takes to add columns.
func newShape(stage.Setup) (*stage.Stage, error) {
	return &stage.Stage{
		Columns: []row.Column{
			{Name: "shape", Type: row.String}, {Name: "left", Type: row.Int64},
			{Name: "ratio", Type: row.Float64}, {Name: "unset", Type: row.String},
		},
		See: func(w *stage.Work, view imaging.View) {
			size := view.Size()
			w.Outcome.Set("shape", fmt.Sprint(size.X, "x", size.Y))
			w.Outcome.Set("left", int64(0))
			w.Outcome.Set("ratio", float64(size.X)/float64(size.Y))
		},
	}, nil
}

func TestAStagesColumnsGoEverywhere(t *testing.T) {
	testenv.Slow(t)
	for format, samples := range map[string]string{"webdataset": "00000.tar", "files": "00000", "tfrecord": "00000.tfrecord", "parquet": ""} {
		t.Run(format, func(t *testing.T) {
			// Row 1 is held up at first, row 2 is missing until the retry, and row 3 for good.
			var held, missing atomic.Bool
			held.Store(true)
			missing.Store(true)
			web := standin.Options{
				Picture: func(string) []byte { return testpic.JPEG(1, 30, 20) },
				OnRequest: func(r *http.Request) {
					if held.Load() && r.URL.Query().Get("row") == "1" {
						<-r.Context().Done()
					}
					if missing.Load() && r.URL.Query().Get("row") == "2" {
						r.URL.RawQuery += "&status=404"
					}
				},
			}
			queries := []string{"", "", "", "status=404"}
			opts := planned(t, web, 4, 10, func(i int) string { return queries[i] }, func(c *prepare.Config) {
				c.OutputFormat = format
			})
			stages := append(stage.All(), newShape)

			interruptAt(t, opts, stages, 3)
			held.Store(false)
			if p, err := run(t.Context(), opts, stages); err != nil || p.NewRows != 1 {
				t.Fatalf("the second run did %+v, %v", p, err)
			}
			wantShapes(t, opts.Dataset, true, true, false, false)

			missing.Store(false)
			redo(t, opts, stages, job.Retry)
			wantShapes(t, opts.Dataset, true, true, true, false)

			// A repair also infers the columns from the Parquet file.
			must(t, os.WriteFile(filepath.Join(opts.Dataset, "00000_stats.json"), nil, 0o666))
			redo(t, opts, stages, job.Repair)
			wantShapes(t, opts.Dataset, true, true, true, false)
			wantShapesInPython(t, opts.Dataset, samples)
		})
	}
}

// interruptAt runs a worker until so many rows are in its spool.
func interruptAt(t *testing.T, opts Options, stages []stage.Maker, rows int64) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	opts.Progress = func(p Progress) {
		if p.Rows == rows {
			stop()
		}
	}
	if _, err := run(ctx, opts, stages); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func redo(t *testing.T, opts Options, stages []stage.Maker, kind job.Kind) {
	s, err := openPlan(t.Context(), opts)
	must(t, err)
	pass := job.NewPass(kind, shardset.Of(0)).RunWith(s.config)
	pass.Causes = []string{"all"}
	must(t, s.job.Save(t.Context(), pass))
	opts.Pass = pass.ID
	if p, err := run(t.Context(), opts, stages); err != nil || p.Shards != 1 {
		t.Fatalf("the %s did %+v, %v", kind, p, err)
	}
}

func wantShapes(t *testing.T, location string, present ...bool) {
	t.Helper()
	dataset, err := writer.Open(t.Context(), location, "")
	must(t, err)
	stored, err := dataset.Read(t.Context(), writer.ShardName{Digits: 5}, true)
	must(t, err)
	for i := range present {
		var want map[string]any
		if present[i] {
			want = map[string]any{"shape": "30x20", "left": int64(0), "ratio": 1.5}
		}
		outcome, err := stored.Outcome(i)
		if err != nil || !maps.Equal(outcome.Columns, want) {
			t.Errorf("row %d has %v, %v; want %v", i, outcome.Columns, err, want)
		}
	}
	must(t, stored.Close())
}

func wantShapesInPython(t *testing.T, dataset, samples string) {
	got := testenv.Python(t, `
import json, os, sys, tarfile
import pyarrow.parquet as pq
os.chdir(sys.argv[1])
samples, names = sys.argv[2], ["shape", "left", "ratio", "unset"]
rows = pq.ParquetFile("00000.parquet").read().to_pylist()
if samples == "00000":
    assert json.load(open("00000/000000.json")) == rows[0]
elif samples.endswith(".tar"):
    assert json.load(tarfile.open(samples).extractfile("000000.json")) == rows[0]
elif samples:
    assert open(samples, "rb").read().count(b"\n\x05shape\x12\t\n\x07\n\x0530x20") == 3
print([rows[0][name] for name in names], [rows[3][name] for name in names])`, dataset, samples)
	if want := "['30x20', 0, 1.5, None] [None, None, None, None]\n"; got != want {
		t.Errorf("Python read %s", got)
	}
}

func TestAPanicCostsARowOrOnlyItsColumns(t *testing.T) {
	runs := func(context.Context, *stage.Work) error { panic("in Run") }
	sees := func(*stage.Work, imaging.View) { panic("in See") }
	for name, test := range map[string]struct {
		stage  stage.Stage
		failed int64
	}{
		"Run":      {stage.Stage{Run: runs}, 5},
		"See":      {stage.Stage{See: sees}, 5},
		"Optional": {stage.Stage{Run: runs, See: sees, Optional: true}, 0},
	} {
		opts := planned(t, standin.Options{}, 5, 10, func(int) string { return "" })
		p, err := run(t.Context(), opts, append(stage.All(), func(stage.Setup) (*stage.Stage, error) { return &test.stage, nil }))
		if err != nil || p.Causes[row.CauseDecode] != test.failed || p.Successes != 5-test.failed {
			t.Errorf("%s: %+v, %v", name, p, err)
		}
	}
}

func TestAStagesColumnCannotComeFromTheList(t *testing.T) {
	c := prepare.DefaultConfig()
	c.SaveAdditionalColumns = []string{"ratio:float64"}
	_, err := stage.NewRunner(stage.Setup{Config: c, Threads: 1}, []stage.Maker{newShape})
	if err == nil || !strings.Contains(err.Error(), `"ratio"`) {
		t.Errorf("got %v", err)
	}
}
