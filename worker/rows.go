package worker

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A rowSource gives a pass its rows: those of a plan, or of shards that are done.
type rowSource interface {
	job.Work
	// join refuses a dataset that the shards do not belong in.
	join(ctx context.Context) error
	shards() shardset.Set
	// count estimates the rows in some shards, or in one rank's share of them.
	count(shards shardset.Set, worldSize int) (n int64, exact bool)
	// open reads a shard as it is now. The pictures that it has come only if asked for.
	open(ctx context.Context, id int, pictures bool) (*input, error)
	// finish calls the last step of a shard, and sees to it that the shard is then done.
	finish(ctx context.Context, id int, step func() (job.Finding, error)) (job.Finding, error)
	// sample returns a few URLs from anywhere in the job, or none.
	sample(ctx context.Context) []string
	// leave is called after the last shard, and says if any had to be skipped.
	leave(ctx context.Context) error
}

// input is an open shard.
type input struct {
	rows    int
	version int // that it has now; 0 if it is not done
	layout  shardfile.Layout
	schema  *arrow.Schema
	records iter.Seq2[arrow.Record, error]
	// past tells what the shard holds of a row, in rising order.
	past func(row int) (past, error)
	// sound has the shard's stats, if the files that do not change can stay.
	sound *writer.Stats
	// notes are for the user, as is the count of lost rows that did not come back.
	notes       []string
	unrecovered int
	closers     []func() error

	// waited, if set, is the only rows to feed: their host had no room for them before.
	waited []int32

	// openInput adds these to every source's shards.
	supply supply
	marks  removed.Marks
	bans   removed.Bans
	banned map[int]string // the causes of rows with a banned URL, as far as records has come
}

// A past is what a shard holds of a row before the pass.
type past struct {
	row.Outcome
	// wanted says that the pass asks for the row's picture.
	wanted bool
	// lost says that it had one, which is gone or damaged.
	lost bool
}

func (p past) hasPicture() bool { return p.Status == row.Success && !p.lost }

// isNew reports whether the row has never had a picture. Only such are kept out by bans.
func (p past) isNew() bool { return p.Status != row.Success && !p.lost }

// cameAgainAs reports whether an outcome has the very picture that the row had.
func (p past) cameAgainAs(o row.Outcome) bool {
	if p.isNew() || o.Status != row.Success {
		return false
	}
	sameDownload := p.Hash != "" && p.Hash == o.Hash
	return sameDownload || bytes.Equal(p.Image, o.Image)
}

// openInput opens a shard together with what was removed from it, so that no pass can
// bring a row back, and with the source of its pictures.
func (p *pipeline) openInput(ctx context.Context, s *shard, pictures bool) (_ *input, err error) {
	in, err := p.rows.open(ctx, s.id, pictures)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, in.close())
		}
	}()
	in.marks, err = p.removals.Marks(ctx, s.id)
	if err != nil {
		return nil, err
	}
	in.bans, err = p.removals.Bans(s.id, in.version > 0)
	if err != nil {
		return nil, err
	}
	if in.bans.HasURLs() {
		in.findBannedURLs()
	}
	in.supply, err = p.bytes.open(ctx, p, s, in)
	return in, err
}

// findBannedURLs has records look at the rows of each before it passes that on.
func (in *input) findBannedURLs() {
	in.banned = map[int]string{}
	in.watchRecords(func(record arrow.Record, first int) {
		urls := column(record, row.URLColumn)
		for i := range int(record.NumRows()) {
			if cause := in.bans.OfURL(borrowedText(urls, i)); cause != "" {
				in.banned[first+i] = cause
			}
		}
	})
}

// watchRecords has see called with each record, and the number of its first row.
func (in *input) watchRecords(see func(record arrow.Record, first int)) {
	records := in.records
	in.records = func(yield func(arrow.Record, error) bool) {
		first := 0
		for record, err := range records {
			if err == nil {
				see(record, first)
				first += int(record.NumRows())
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

func (in *input) close() (err error) {
	for _, closeOne := range in.closers {
		err = errors.Join(err, closeOne())
	}
	return err
}
