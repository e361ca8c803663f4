package sources

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/export"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Repeats counts the rows of an export's list that an earlier export has in some
// shards, and those that it lacks. A row is known by its URL and its key in its source.
func Repeats(ctx context.Context, list *prepare.List, dataset *writer.Dataset, shards shardset.Set, digits int) (repeated, fresh int64, err error) {
	space := &sorter.Space{Dir: cmp.Or(list.Manifest().Options.ScratchDir, os.TempDir())}
	defer func() { err = cmp.Or(err, space.Close()) }()
	join := choose.NewJoin(ctx, space, false, nil, func([]byte) error {
		repeated++
		return nil
	})
	identity := []string{export.SourceKeyColumn, row.URLColumn}
	err = eachPlanned(ctx, list, identity, func(key []byte) error { return join.Add(key, nil) })
	if err != nil {
		return 0, 0, err
	}
	for id := range shards.All() {
		name := writer.ShardName{ID: id, Digits: digits}
		if err := eachStored(ctx, dataset, name, identity, func(key []byte) error { return join.AddToTable(key, nil) }); err != nil {
			return 0, 0, export.Explain(err, dataset.Location())
		}
	}
	err = join.Finish()
	return repeated, join.Dropped(), err
}

// Began reports whether a list starts with the rows of a dataset's first shard, as
// far as both can be read. The tools read a few odd rows differently, so most must
// agree, not all.
func Began(ctx context.Context, list *prepare.List, dataset *writer.Dataset, first writer.ShardName) bool {
	const enough = 100
	var theirs, ours []string
	into := func(urls *[]string) func([]byte) error {
		return func(url []byte) error {
			*urls = append(*urls, string(url))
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
func eachPlanned(ctx context.Context, list *prepare.List, columns []string, visit func([]byte) error) error {
	options := list.Manifest().Options
	if storage.IsStream(options.Join) || slices.ContainsFunc(options.URLList, storage.IsStream) {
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

func eachStored(ctx context.Context, dataset *writer.Dataset, name writer.ShardName, columns []string, visit func([]byte) error) error {
	stored, err := dataset.Read(ctx, name, false)
	if err != nil {
		return err
	}
	return errors.Join(eachRow(stored.Records, columns, visit), stored.Close())
}

// eachRow visits some columns of each row, as one text.
func eachRow(records iter.Seq2[arrow.Record, error], columns []string, visit func([]byte) error) error {
	var text []byte
	for record, err := range records {
		if err != nil {
			return err
		}
		var places []int
		for _, name := range columns {
			places = append(places, record.Schema().FieldIndices(name)...)
		}
		for i := range int(record.NumRows()) {
			text = text[:0]
			for _, place := range places {
				text = append(text, strings.TrimSpace(record.Column(place).ValueStr(i))+"\n"...)
			}
			if err := visit(text); err != nil {
				return err
			}
		}
	}
	return nil
}
