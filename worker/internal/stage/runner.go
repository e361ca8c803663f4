package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stopwatch"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
)

// bufferSize holds most encoded pictures.
const bufferSize = 2 << 20

// A Runner takes rows through the stages. It recovers from their panics, watches
// for those that hang, and notes which are running in case one kills the process.
type Runner struct {
	stages  []*Stage
	columns []row.Column
	timeout time.Duration

	threads []Thread
	turns   *semaphore.Weighted // a row takes one, and one that runs alone all
}

// NewRunner makes the stages that the options ask for.
func NewRunner(setup Setup, makers []Maker) (*Runner, error) {
	r := &Runner{
		timeout: setup.Config.PictureTimeout,
		threads: make([]Thread, setup.Threads),
		turns:   semaphore.NewWeighted(int64(setup.Threads)),
	}
	for _, maker := range makers {
		s, err := maker(setup)
		if err != nil {
			return nil, err
		}
		if s != nil {
			r.stages = append(r.stages, s)
			r.columns = append(r.columns, s.Columns...)
		}
	}
	return r, checkColumns(r.columns, setup.Config)
}

// checkColumns refuses now what the first commit would.
func checkColumns(columns []row.Column, c config.Config) error {
	for _, column := range columns {
		same := func(given string) bool {
			name, _, _ := strings.Cut(given, ":") // a type may follow
			return name == column.Name
		}
		if c.BBoxCol == column.Name || slices.ContainsFunc(c.SaveAdditionalColumns, same) {
			return fmt.Errorf("the list's column %q has the name of one that the options add; leave it out or rename it in the list", column.Name)
		}
	}
	return nil
}

// Columns lists the columns that the stages add, in order.
func (r *Runner) Columns() []row.Column { return r.columns }

// Screen returns the Stage.Screen that holds for rows with no Verify, or nil.
func (r *Runner) Screen() func(start []byte) (passed bool, err error) {
	for _, s := range r.stages {
		if s.WholeBody || s.Screen != nil {
			return s.Screen
		}
	}
	return nil
}

// A Thread runs one row at a time.
type Thread struct {
	runner *Runner
	number int
	ctx    context.Context
	buffer []byte

	watch stopwatch.Stopwatch
	task  atomic.Pointer[Task] // whoever takes it out, the thread or the watchdog, ends it
}

// Thread starts one of Setup.Threads threads, counted from 0. Its work ends with ctx.
func (r *Runner) Thread(ctx context.Context, number int) *Thread {
	t := &r.threads[number]
	t.runner = r
	t.number = number
	t.ctx = t.watch.Attach(ctx)
	t.buffer = make([]byte, 0, bufferSize)
	return t
}

// A Task is a row to run.
type Task struct {
	Work
	Row   spool.RowID
	Notes *spool.Notes // of the row's shard
	// Hung is called, from another goroutine, if the row takes too long. Run then
	// returns row.ErrHung, if it ever returns.
	Hung func()
}

// Run sets the task's Outcome, whose Image is valid until the next call. A row
// that fails is no error: an error is trouble on our side, or the context's.
func (t *Thread) Run(task *Task) error {
	turns, run := int64(1), t.runNoted
	if task.Notes.History(task.Row).Suspect {
		turns, run = int64(len(t.runner.threads)), t.runAlone
	}
	if err := t.runner.turns.Acquire(t.ctx, turns); err != nil {
		return err
	}
	defer t.runner.turns.Release(turns)
	if err := run(task); err != nil {
		return err
	}
	return t.ctx.Err() // the outcome may be only that we gave up
}

func (t *Thread) runNoted(task *Task) error {
	if err := task.Notes.Begin(t.ctx, t.number, task.Row); err != nil {
		return err
	}
	if err := t.runWatched(task); err != nil {
		return err
	}
	return task.Notes.End(t.number)
}

func (t *Thread) runWatched(task *Task) error {
	t.watch.Reset()
	t.task.Store(task)
	task.buffer = t.buffer
	t.runner.RunStages(t.ctx, &task.Work)
	if !t.task.CompareAndSwap(task, nil) {
		return row.ErrHung
	}
	return nil
}

// RunStages sets the Outcome of a row, with no guard against a picture that hangs or kills.
func (r *Runner) RunStages(ctx context.Context, w *Work) {
	w.Outcome.Columns = maps.Clone(w.Known.Columns)
	w.viewer = r.viewerFor(w)
	for _, s := range r.stages {
		if s.Run == nil {
			continue
		}
		if err := s.run(ctx, w); err != nil {
			w.Outcome = failure(err)
			return
		}
	}
	for _, s := range r.stages {
		if s.Last == nil {
			continue
		}
		if err := s.Last(w); err != nil {
			w.Outcome = failure(err)
			return
		}
	}
	w.Outcome.Status = row.Success
}

func failure(cause error) row.Outcome {
	if _, rejected := errors.AsType[Rejection](cause); rejected {
		return row.Outcome{Status: row.FailedToDownload, Error: cause.Error()}
	}
	return row.Outcome{Status: row.FailedToResize, Error: cause.Error()}
}

func (s *Stage) run(ctx context.Context, w *Work) (err error) {
	defer func() {
		if recover() != nil && !s.Optional {
			// Nearly all the code that reads a body is a decoder.
			err = errors.New(row.CauseDecode) //nolint:staticcheck // a cause, worded as in img2dataset
		}
	}()
	return s.Run(ctx, w)
}

// viewerFor returns the zero Viewer if no stage needs to see the row's picture.
func (r *Runner) viewerFor(w *Work) (viewer imaging.Viewer) {
	var seeing []*Stage
	for _, s := range r.stages {
		isKnown := len(s.Columns) > 0 && w.Known.Columns[s.Columns[0].Name] != nil
		if s.See != nil && !isKnown {
			seeing = append(seeing, s)
			viewer.Detail = max(viewer.Detail, s.Detail)
			viewer.Colors = viewer.Colors || s.Colors
		}
	}
	if seeing == nil {
		return viewer
	}
	viewer.See = func(view imaging.View) {
		view = likeness.WithoutBorder(view, w.Known.OriginalWidth, w.Known.OriginalHeight)
		for _, s := range seeing {
			s.see(w, view)
		}
	}
	return viewer
}

// see lets the panic of a stage that is not optional through, to the picture stage.
func (s *Stage) see(w *Work, view imaging.View) {
	if s.Optional {
		defer func() { _ = recover() }()
	}
	s.See(w, view)
}
