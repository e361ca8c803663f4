package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// storedRows are those of the dataset's own shards.
type storedRows struct{ *setting }

func (r storedRows) join(context.Context) error            { return nil }
func (r storedRows) leave(context.Context) error           { return nil }
func (r storedRows) sample(context.Context) []string       { return nil }
func (r storedRows) shards() shardset.Set                  { return r.pass.Shards }
func (r storedRows) count(shardset.Set, int) (int64, bool) { return 0, false }

func (r storedRows) Done(ctx context.Context, id int) (bool, error) {
	return r.job.Finished(ctx, r.name(id))
}

// Ready matters to a worker with no supervisor, since a pass's shards may have no end.
func (r storedRows) Ready(_ context.Context, id int) (job.Readiness, error) {
	if id >= r.pass.Shards.End() {
		return job.PastLast, nil
	}
	return job.Ready, nil
}

func (r storedRows) open(ctx context.Context, id int, pictures bool) (in *input, err error) {
	err = r.steadily(ctx, id, func() (err error) {
		if r.pass.Kind == job.Repair {
			in, err = r.salvage(ctx, id)
		} else {
			in, err = r.read(ctx, id, pictures)
		}
		return err
	})
	return in, err
}

// read opens a shard that must be sound. Its pictures are checked only if they are asked for.
func (r storedRows) read(ctx context.Context, id int, pictures bool) (*input, error) {
	stored, err := r.dataset.Read(ctx, r.name(id), pictures)
	if err != nil {
		return nil, err
	}
	if !pictures {
		if err := errors.Join(stored.CheckMetadata(), stored.CheckDataSize()); err != nil {
			return nil, errors.Join(err, stored.Close())
		}
	}
	return &input{
		rows: stored.Rows, version: stored.Stats.Pass, layout: stored.Layout, schema: stored.Schema, records: stored.Records,
		sound: &stored.Stats, closers: []func() error{stored.Close},
		past: func(number int) (past, error) {
			o, err := stored.Outcome(number)
			return past{Outcome: o, wanted: o.Status != row.Success && r.pass.Retries(o.Error)}, err
		},
	}, nil
}

// salvage opens what is left of a shard. It wants the pictures that are lost or in doubt,
// and the rows of which damaged metadata no longer tells what the download found.
func (r storedRows) salvage(ctx context.Context, id int) (*input, error) {
	in := &input{}
	listed := func() (*writer.Listed, error) {
		if !r.pass.Listed.Contains(id) {
			return nil, nil
		}
		plan, err := r.planOf(id)
		if err != nil {
			return nil, err
		}
		planned, err := r.openPlanned(ctx, plan, id)
		if err != nil {
			return nil, err
		}
		in.closers = append(in.closers, planned.close)
		return &writer.Listed{Layout: planned.layout, Rows: planned.rows, Schema: planned.schema, Records: planned.records}, nil
	}
	left, err := r.dataset.Salvage(ctx, r.name(id), writer.SalvageOptions{Listed: listed, Decodes: r.decodes(ctx), KeptKeys: r.keptKeys})
	if err != nil {
		return nil, errors.Join(err, in.close())
	}
	in.closers = append(in.closers, left.Close)
	in.rows, in.version, in.notes = left.Rows, left.Pass, left.Notes
	in.layout, in.schema, in.records = left.Layout, left.Schema, left.Records
	in.past = func(number int) (past, error) {
		o, condition, err := left.Outcome(number)
		lacksHash := o.Status == row.Success && o.Hash == "" && left.Layout.Hash != ""
		mayNotHaveFailed := o.Status != row.Success && !row.IsRemoved(o.Error) && r.pass.Listed.Contains(id)
		return past{Outcome: o, wanted: condition != writer.Sound || lacksHash || mayNotHaveFailed, lost: condition == writer.Lost}, err
	}
	return in, nil
}

// finish ends a shard with a finding.
func (r storedRows) finish(ctx context.Context, id int, step func() (job.Finding, error)) (job.Finding, error) {
	f, err := r.find(ctx, id, step)
	if err != nil {
		return f, err
	}
	return f, r.job.SaveFinding(ctx, r.name(id), f)
}

// find takes a shard's last step. Damage is a finding, and stops no other shard. The rows
// that were put off in such a one are left to a retry.
func (r storedRows) find(ctx context.Context, id int, step func() (job.Finding, error)) (f job.Finding, err error) {
	err = r.steadily(ctx, id, func() (err error) {
		f, err = step()
		return err
	})
	hasNonePutOff := err == nil && r.pass.Kind == job.Retry && f.StatusDict[row.CausePutOff] == 0
	switch {
	case errors.Is(err, writer.ErrDataMissing):
		f = job.Finding{DataMissing: true}
	case errors.Is(err, writer.ErrDamaged):
		f = job.Finding{Problems: []string{err.Error()}}
	case err != nil:
		return f, err
	}
	if hasNonePutOff || r.pass.Kind == job.Last {
		return f, r.job.ClearPutOff(ctx, id)
	}
	return f, nil
}

// steadily does a thing again on top of a shard's new version, if it failed while that
// moved on. A commit fails so if another came first, and a reader may have seen half of each.
func (r storedRows) steadily(ctx context.Context, id int, do func() error) error {
	before, err := r.version(ctx, id)
	for err == nil {
		failure := do()
		if failure == nil {
			return nil
		}
		var now int
		now, err = r.version(ctx, id)
		if err == nil && now == before {
			return failure
		}
		before = now
	}
	return err
}

func (r storedRows) version(ctx context.Context, id int) (int, error) {
	version, err := r.dataset.Version(ctx, r.name(id))
	needsShard := r.pass.Kind != job.Trial && r.pass.Kind != job.Bands
	if err == nil && version == 0 && needsShard {
		err = fmt.Errorf("it is no longer done (%w): %w", fs.ErrNotExist, writer.ErrDataMissing)
	}
	return version, err
}
