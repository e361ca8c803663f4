package worker

import (
	"context"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// A byteSource is where a pass gets pictures: the web, or an export's sources.
type byteSource interface {
	// tune returns the options, limits and stages for its pictures, given those of a download.
	tune(prepare.Config, limits, []stage.Maker) (prepare.Config, limits, []stage.Maker)
	// open begins on the rows of a shard. It must cost little until a row is asked for.
	open(ctx context.Context, p *pipeline, s *shard, in *input) (supply, error)
}

// A supply gives the rows of one open shard their bytes. Its methods are called for the
// rows of the input's current record, in rising order.
type supply interface {
	// offer is called for every row. It sees to it that one with no status gets its
	// body and goes to the picture threads, by flush at the latest, or else is ready.
	offer(ctx context.Context, r *openRow, status row.Status) error
	flush(ctx context.Context) error
	// ready gives the commit a row that needs no work, and so no spool. Its Image is
	// valid until the next call.
	ready(number int) (o row.Outcome, ok bool, err error)
	// confirm comes last before a commit, and fails if what was supplied no longer holds.
	confirm() error
}

// A body is what a supply got for a row.
type body interface {
	// bytes are valid until release. Where there are none, it returns the row's failure.
	bytes() ([]byte, *row.Outcome)
	// known is what the source has found out already, as stage.Work takes it.
	known() row.Outcome
	// complete adds what the source knows to what became of the bytes.
	complete(made row.Outcome) row.Outcome
	release()
}

// noBytes is the source of a pass that has none. A row that wants a picture fails, and can be retried.
type noBytes struct{}

func (noBytes) open(context.Context, *pipeline, *shard, *input) (supply, error) {
	return noBytes{}, nil
}
func (noBytes) offer(context.Context, *openRow, row.Status) error { return nil }
func (noBytes) confirm() error                                    { return nil }
func (noBytes) flush(context.Context) error                       { return nil }

// tune needs nothing of what a download did, such as block lists or codecs, to be on this machine.
func (noBytes) tune(c prepare.Config, l limits, _ []stage.Maker) (prepare.Config, limits, []stage.Maker) {
	plain := prepare.DefaultConfig()
	c.HTTPOptions, c.DNSOptions = plain.HTTPOptions, plain.DNSOptions
	return c, l.forCommitsAlone(), nil
}

func (noBytes) ready(int) (row.Outcome, bool, error) {
	return row.Outcome{Status: row.FailedToDownload, Error: row.CauseNoSource}, true, nil
}
