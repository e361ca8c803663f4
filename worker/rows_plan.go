package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// planRows are those of a plan.
type planRows struct {
	*setting
	plan     *prepare.Plan
	launched bool // so the supervisor keeps the dataset's record
	skipped  shardset.Set
	why      error // the first skipped shard could not be read

	patience time.Duration // for a prepare that has stopped to come back
	missed   time.Time     // when it was found stopped
}

// handOverPatience lets a worker keep its allocation while one coordinator job,
// which also prepares, hands over to the next.
const handOverPatience = 10 * time.Minute

func newPlanRows(s *setting, plan *prepare.Plan, opts Options) *planRows {
	p := &planRows{setting: s, plan: plan, launched: opts.Launch != ""}
	if opts.Cluster && storage.Contains(storage.Join(opts.Dataset, job.Folder), opts.Plan) {
		p.patience = handOverPatience
	}
	return p
}

func (p *planRows) join(ctx context.Context) error {
	// Joining lists the dataset, which only the first of many workers need do.
	recorded, err := p.job.Check(ctx, p.plan.Manifest())
	if err == nil && !recorded {
		err = job.Join(ctx, p.job, p.plan, p.dataset)
	}
	if err != nil || p.launched {
		return err
	}
	return p.job.NoteWorker(ctx, p.plan.Manifest(), p.plan.Location(), p.config)
}

func (p *planRows) shards() shardset.Set { return job.Shards(p.plan.Manifest()) }

func (p *planRows) count(shards shardset.Set, worldSize int) (int64, bool) {
	m := p.plan.Manifest()
	rows, exact := job.RowsIn(m, shards)
	return rows / int64(max(worldSize, 1)), exact && worldSize <= 1
}

func (p *planRows) Done(ctx context.Context, id int) (bool, error) {
	return p.job.Finished(ctx, p.name(id))
}

func (p *planRows) AllDone(ctx context.Context) (shardset.Set, error) {
	done, _, err := job.DoneShards(ctx, p.dataset)
	return done, err
}

func (p *planRows) Ready(ctx context.Context, id int) (job.Readiness, error) {
	shard, err := p.plan.OpenShard(ctx, id)
	switch {
	case err == nil:
		p.missed = time.Time{}
		return job.Ready, shard.Close()
	case errors.Is(err, manifest.ErrNotYet):
		return job.NotYet, nil
	case errors.Is(err, manifest.ErrPastEnd):
		return job.PastLast, nil
	}
	// download deletes a plan's shard as soon as it is done.
	if done, doneErr := p.Done(ctx, id); done || doneErr != nil {
		return job.Skip, doneErr
	}
	if p.missed.IsZero() {
		p.missed = time.Now()
	}
	if time.Since(p.missed) < p.patience { // also where the list is counted: its shards may yet be cut
		return job.NotYet, nil
	}
	p.skipped.Add(id)
	p.why = cmp.Or(p.why, err)
	if p.plan.Manifest().Complete {
		return job.Skip, nil
	}
	return job.PastLast, nil
}

func (p *planRows) open(ctx context.Context, id int, pictures bool) (*input, error) {
	in, err := p.openPlanned(ctx, p.plan, id)
	if err != nil || !pictures {
		return in, err
	}
	if err := p.findLeftovers(ctx, id, in); err != nil {
		return nil, errors.Join(err, in.close())
	}
	return in, nil
}

// openPlanned gives the rows of a plan's shard, less the columns that are for the worker alone.
func (s *setting) openPlanned(ctx context.Context, plan *prepare.Plan, id int) (*input, error) {
	shard, err := plan.OpenShard(ctx, id)
	if err != nil {
		return nil, err
	}
	m := plan.Manifest()
	c := m.Options
	in := &input{
		rows: shard.Rows(), schema: shard.Schema(), records: shard.Records(), closers: []func() error{shard.Close},
		past: func(int) (past, error) { return past{wanted: true}, nil },
		layout: shardfile.Layout{
			Format: c.OutputFormat, EncodeFormat: c.EncodeFormat,
			ShardDigits: c.OOMShardCount, RowsPerShard: c.NumberSamplePerShard,
			EXIF: c.ExtractEXIF, ResponseDetails: c.SaveResponseDetails, KeepExtension: c.KeepExtension,
			StageColumns: s.stageColumns, LabelColumn: config.LabelColumn(c), GroupRows: c.GroupRows,
		},
	}
	if c.ComputeHash != "None" {
		in.layout.Hash = c.ComputeHash
		in.layout.HashFollows = m.HashFollows
	}
	if m.Export != nil {
		in.layout.StageColumns = m.Export.StageColumns
		in.hideCarried()
	}
	return in, nil
}

// findLeftovers gives a shard that has lost its stats file the pictures that it had, for
// the rows whose links have died since.
func (p *planRows) findLeftovers(ctx context.Context, id int, in *input) error {
	if found, err := p.job.HasMetadata(ctx, p.name(id)); !found || err != nil {
		return err
	}
	left, err := p.dataset.Salvage(ctx, p.name(id), writer.SalvageOptions{Decodes: p.decodes(ctx), KeptKeys: p.keptKeys})
	if isShardTrouble(err) {
		return nil
	}
	if err != nil {
		return err
	}
	in.closers = append(in.closers, left.Close)
	if left.Rows != in.rows || left.Layout != in.layout {
		return nil
	}
	var had, has []uint32
	err = errors.Join(
		eachURL(left.Records, func(url string) { had = append(had, spool.URLSum(url)) }),
		eachURL(in.records, func(url string) { has = append(has, spool.URLSum(url)) }),
	)
	in.past = func(number int) (past, error) {
		o, condition, err := left.Outcome(number)
		if o.Status != row.Success || condition == writer.Lost || had[number] != has[number] {
			o = row.Outcome{}
		}
		return past{Outcome: o, wanted: true}, err
	}
	return err
}

func (p *planRows) finish(_ context.Context, _ int, commit func() (job.Finding, error)) (job.Finding, error) {
	return commit()
}

func (p *planRows) leave(ctx context.Context) error {
	if p.skipped.Len() > 1 {
		return fmt.Errorf("%s are unfinished: %w", p.skipped.Named(), p.why)
	} else if p.why != nil {
		return p.why
	}
	if p.launched {
		return nil
	}
	return p.job.Update(ctx, p.plan.Manifest(), nil)
}

// hideCarried leaves out the columns that a plan has for the worker alone.
func (in *input) hideCarried() {
	first := slices.IndexFunc(in.schema.Fields(), func(f arrow.Field) bool { return !strings.HasPrefix(f.Name, export.Prefix) })
	schema, records := arrow.NewSchema(in.schema.Fields()[first:], nil), in.records
	in.schema = schema
	in.records = func(yield func(arrow.Record, error) bool) {
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(array.NewRecord(schema, record.Columns()[first:], record.NumRows()), nil) {
				return
			}
		}
	}
}
