package stage

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stopwatch"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openNotes opens shard 0 of the dataset in dir, for a new worker of four threads.
func openNotes(t *testing.T, dir string) *spool.Notes {
	store, err := storage.Open(t.Context(), dir, storage.Options{})
	must(t, err)
	folder, err := spool.NewFolder(t.Context(), job.New(store), "", job.NewID())
	must(t, err)
	rows, notes, err := folder.Open(t.Context(), spool.Identity{Pass: 1, Rows: 100}, 4)
	must(t, err)
	t.Cleanup(func() { _ = rows.Close() })
	return notes
}

// runnerOf has four threads, a timeout of a minute and one stage.
func runnerOf(t *testing.T, run func(context.Context, *Work) error) *Runner {
	var c config.Config
	c.PictureTimeout = time.Minute
	r, err := NewRunner(Setup{Config: c, Threads: 4}, []Maker{func(Setup) (*Stage, error) { return &Stage{Run: run}, nil }})
	must(t, err)
	return r
}

func TestOnlyWorkCountsTowardTheTimeout(t *testing.T) {
	notes := openNotes(t, t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		work := 50 * time.Second
		r := runnerOf(t, func(ctx context.Context, _ *Work) error {
			time.Sleep(work)
			return stopwatch.Wait(ctx, func() error {
				time.Sleep(time.Hour)
				return nil
			})
		})
		go r.Watch(t.Context())
		thread := r.Thread(t.Context(), 0)
		var hung atomic.Int32
		task := &Task{Notes: notes, Hung: func() { hung.Add(1) }}
		must(t, errors.Join(thread.Run(task), thread.Run(task)))
		work = 70 * time.Second
		if err := thread.Run(task); !errors.Is(err, row.ErrHung) || hung.Load() != 1 {
			t.Errorf("got %v, and %d calls of Hung", err, hung.Load())
		}
	})
}

func TestASuspectRunsAlone(t *testing.T) {
	dir, suspect := t.TempDir(), spool.RowID{Index: 13}
	must(t, openNotes(t, dir).Begin(t.Context(), 3, suspect))
	notes := openNotes(t, dir)
	synctest.Test(t, func(t *testing.T) {
		var running, shared atomic.Int32
		r := runnerOf(t, func(_ context.Context, w *Work) error {
			running.Add(1)
			defer running.Add(-1)
			time.Sleep(time.Millisecond)
			if running.Load() > 1 {
				shared.Add(1)
			}
			if int(w.Body[0]) == suspect.Index && running.Load() > 1 {
				t.Error("the suspect does not run alone")
			}
			time.Sleep(time.Millisecond)
			return nil
		})
		ended := make(chan error, 4)
		for number := range 4 {
			go func() {
				thread := r.Thread(t.Context(), number)
				var err error
				for index := number; index < 40 && err == nil; index += 4 {
					err = thread.Run(&Task{Work: Work{Body: []byte{byte(index)}}, Row: spool.RowID{Index: index}, Notes: notes})
				}
				ended <- err
			}()
		}
		must(t, errors.Join(<-ended, <-ended, <-ended, <-ended))
		if shared.Load() == 0 {
			t.Error("every row ran alone")
		}
	})
	if h := openNotes(t, dir).History(suspect); h.Alone != 0 {
		t.Errorf("the suspect got through, and is left with %+v", h)
	}
}
