// Package looks runs the stages that look at a picture outside a worker, so that the rows of
// an export can be chosen by their columns.
//
// It is not for users of the library. It lies outside internal only because package
// distribute needs it, and its names may change in any release.
package looks

import (
	"context"
	"runtime"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// A Looker is safe for concurrent use.
type Looker struct {
	runner *stage.Runner
	turns  chan struct{}
}

// New returns the Looker for c.PerceptualHash and c.Measure.
func New(c config.Config) (*Looker, error) {
	plain := config.Default()
	plain.DisableAllReencoding = true
	plain.EXIFOrientation, plain.MaxPixels = c.EXIFOrientation, c.MaxPixels
	plain.PerceptualHash, plain.Measure = c.PerceptualHash, c.Measure
	threads := runtime.GOMAXPROCS(0)
	runner, err := stage.NewRunner(stage.Setup{Config: plain, Threads: threads}, stage.ForStored())
	return &Looker{runner, make(chan struct{}, threads)}, err
}

// Columns lists those that Fill gives.
func (l *Looker) Columns() []row.Column { return l.runner.Columns() }

// Fill gives o the columns that it lacks, unless the picture does not decode. If o has its
// original's size, the picture is taken for a stored one, which may have a border.
func (l *Looker) Fill(ctx context.Context, o *row.Outcome, picture []byte) error {
	l.turns <- struct{}{}
	defer func() { <-l.turns }()
	work := stage.Work{Body: picture, Known: *o}
	l.runner.RunStages(ctx, &work)
	if work.Outcome.Status == row.Success {
		o.Columns = work.Outcome.Columns
	}
	return ctx.Err()
}
