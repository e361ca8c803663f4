package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"os"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// An Overlap counts the rows of an export's list by what an earlier export has of them.
type Overlap struct {
	Rows int64
	// Repeated are there already. A row is known by its URL and its key in its source. With no
	// URL, it is known by its new key, since two folders may well have an IMG_0001.
	Repeated int64
	// KeysTaken have a key that is there already.
	KeysTaken int64
}

// FindOverlap holds a list against some shards of an export.
func FindOverlap(ctx context.Context, list *prepare.List, dataset *writer.Dataset, shards shardset.Set, digits int) (o Overlap, err error) {
	space := &sorter.Space{Dir: cmp.Or(list.Manifest().Options.ScratchDir, os.TempDir())}
	defer func() { err = cmp.Or(err, space.Close()) }()
	ignore := func([]byte) error { return nil }
	samples, keys := choose.NewJoin(ctx, space, choose.JoinOptions{}, ignore), choose.NewJoin(ctx, space, choose.JoinOptions{}, ignore)
	columns := []string{export.SourceKeyColumn, row.URLColumn, row.KeyColumn}
	into := func(addSample, addKey func(key, row []byte) error) func([]string) error {
		return func(cells []string) error {
			return errors.Join(addSample([]byte(cells[0]+"\n"+cmp.Or(cells[1], cells[2])), nil), addKey([]byte(cells[2]), nil))
		}
	}
	if err := eachPlanned(ctx, list, columns, into(samples.Add, keys.Add)); err != nil {
		return o, err
	}
	for id := range shards.All() {
		name := writer.ShardName{ID: id, Digits: digits}
		if err := eachStored(ctx, dataset, name, columns, into(samples.AddToTable, keys.AddToTable)); err != nil {
			return o, err
		}
	}
	err = errors.Join(samples.Finish(), keys.Finish())
	return Overlap{Rows: samples.Matched + samples.Dropped(), Repeated: samples.Matched, KeysTaken: keys.Matched}, err
}

// Began reports whether a list starts with the rows of a dataset's first shard, as
// far as both can be read. The tools read a few odd rows differently, so most must
// agree, not all.
func Began(ctx context.Context, list *prepare.List, dataset *writer.Dataset, first writer.ShardName) bool {
	const enough = 100
	var theirs, ours []string
	into := func(urls *[]string) func([]string) error {
		return func(cells []string) error {
			*urls = append(*urls, cells[0])
			if len(*urls) == enough {
				return errors.New("enough rows are read")
			}
			return nil
		}
	}
	_ = eachStored(ctx, dataset, first, []string{row.URLColumn}, into(&theirs))
	_ = eachPlanned(ctx, list, []string{row.URLColumn}, into(&ours))
	same := 0
	for i := range min(len(ours), len(theirs)) {
		if ours[i] == theirs[i] {
			same++
		}
	}
	return 2*same > len(theirs)
}

// eachPlanned cuts a list into a plan that is thrown away, and visits its rows.
func eachPlanned(ctx context.Context, list *prepare.List, columns []string, visit func([]string) error) error {
	options := list.Manifest().Options
	if slices.ContainsFunc(slices.Concat(options.URLList, option.Each(options.Join)), storage.IsStream) {
		return errors.New("a pipe can be read only once; save it to a file")
	}
	folder, err := os.MkdirTemp(options.ScratchDir, "img2dataset-go-plan-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // only scratch
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	plan, err := prepare.Create(ctx, folder, list, 0)
	if err != nil {
		return err
	}
	err = plan.Write(ctx, list, prepare.Hooks{Written: func(id, _ int) {
		shard, err := plan.OpenShard(ctx, id)
		if err == nil {
			err = errors.Join(eachRow(shard.Records(), columns, visit), shard.Close(), plan.RemoveShard(ctx, id))
		}
		if err != nil {
			stop(err)
		}
	}})
	return cmp.Or(context.Cause(ctx), err)
}

func eachStored(ctx context.Context, dataset *writer.Dataset, name writer.ShardName, columns []string, visit func([]string) error) error {
	return withShard(ctx, dataset, name, func(stored *writer.Stored) error { return eachRow(stored.Records, columns, visit) })
}

// eachRow visits some columns of each row, as text. One that is missing is "".
func eachRow(records iter.Seq2[arrow.Record, error], columns []string, visit func([]string) error) error {
	cells := make([]string, len(columns))
	for record, err := range records {
		if err != nil {
			return err
		}
		for i := range int(record.NumRows()) {
			for at, name := range columns {
				for _, place := range record.Schema().FieldIndices(name) {
					cells[at] = string(bytes.TrimSpace(textAt(record.Column(place), i)))
				}
			}
			if err := visit(cells); err != nil {
				return err
			}
		}
	}
	return nil
}
