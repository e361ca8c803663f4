package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A reader passes over the rows of all the sources' shards.
type reader struct {
	*merged
	shards   []shard
	filters  []*filter
	prefixes []string // of each source's keys, or nil
	config   config.Config
	notify   func(string)
	// pictures reads those that lie in no dataset.
	pictures *place.Reader
	similar  []int64 // export.SimilarColumn, once it is needed

	// Of the read that is under way:
	look    *look // or nil
	sent    int   // rows
	samples numberer
}

func (r *reader) dropped() (counts []manifest.Dropped) {
	for _, f := range r.filters {
		counts = append(counts, manifest.Dropped{Step: f.flag, Rows: f.dropped})
	}
	return counts
}

func (r *reader) read(ctx context.Context, columns []string, send func([]arrow.Array, int) error) (err error) {
	if slices.Contains(columns, export.SimilarColumn) && r.similar == nil {
		r.similar, err = r.findSimilar(ctx)
		if err != nil {
			return err
		}
	}
	return r.readWith(ctx, r.config, columns, columns, send)
}

// readWith decodes the pictures that lack one of the needed columns, if c makes that.
func (r *reader) readWith(ctx context.Context, c config.Config, columns, needed []string, send func([]arrow.Array, int) error) (err error) {
	r.sent = 0
	r.look, err = r.lookFor(c, needed)
	if err != nil {
		return err
	}
	for _, f := range r.filters {
		f.dropped = 0
	}
	for _, s := range r.shards {
		if s.files != nil {
			err = r.readFiles(ctx, s, columns, send)
		} else {
			err = export.Explain(r.readShard(ctx, s, columns, send), s.dataset.Location())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readShard(ctx context.Context, s shard, columns []string, send func([]arrow.Array, int) error) error {
	stored, err := s.dataset.Read(ctx, s.Name, false)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // only read
	if export.StateOf(stored.Stats) != s.State {
		return export.Changed(s.dataset.Location(), s.Name)
	}
	if err := stored.CheckMetadata(); err != nil {
		return err
	}
	b := &batch{shard: s}
	for record, err := range stored.Records {
		if err != nil {
			return err
		}
		b.advance(record.Columns(), int(record.NumRows()))
		outcomes, err := r.look.outcomesOf(ctx, stored, b)
		if err != nil {
			return err
		}
		if err := r.choose(b, outcomes); err != nil {
			return err
		}
		if err := r.sendKept(b, columns, send); err != nil {
			return err
		}
	}
	return nil
}

// A batch is some rows of a shard, and those of them that are exported.
type batch struct {
	shard         shard
	leading       []arrow.Array
	first, length int // among the shard's rows
	kept          []int32
	// Of the kept:
	outcomes []writer.Outcome
	samples  []int64
}

func (b *batch) advance(leading []arrow.Array, length int) {
	b.first += b.length
	b.leading, b.length = leading, length
}

func (r *reader) choose(b *batch, outcomes []writer.Outcome) error {
	b.kept = b.kept[:0]
	b.outcomes = b.outcomes[:0]
	b.samples = b.samples[:0]
	for i, o := range outcomes {
		sample := r.samples.of(b, i)
		if o.Status != writer.Success {
			continue
		}
		short, long := min(o.OriginalWidth, o.OriginalHeight), max(o.OriginalWidth, o.OriginalHeight)
		if short == 0 && len(r.filters) > 0 && b.shard.dataset != nil {
			return fmt.Errorf("--%s needs the pictures' sizes, which shard %d of %s does not record; export it with --skip_reencode, which measures them, and filter that",
				r.filters[0].flag, b.shard.Name.ID, b.shard.dataset.Location())
		}
		// A file that has no size is broken, and its row is to say so.
		at := slices.IndexFunc(r.filters, func(f *filter) bool { return short > 0 && f.drops(float64(short), float64(long)) })
		if at >= 0 {
			r.filters[at].dropped++
			continue
		}
		b.kept = append(b.kept, int32(i))
		b.outcomes = append(b.outcomes, o)
		b.samples = append(b.samples, sample)
	}
	return nil
}

func (r *reader) sendKept(b *batch, columns []string, send func([]arrow.Array, int) error) error {
	if len(b.kept) == 0 {
		return nil
	}
	if r.similar != nil && r.sent+len(b.kept) > len(r.similar) {
		return errors.New("pictures were changed while they were read for --split_by similar; export again with --incremental_mode overwrite")
	}
	arrays := make([]arrow.Array, len(columns))
	for i, name := range columns {
		arrays[i] = r.column(b, name)
	}
	r.sent += len(b.kept)
	return send(arrays, len(b.kept))
}

// column returns the values of the kept rows: nulls, if their shard lacks it.
func (r *reader) column(b *batch, name string) arrow.Array {
	switch name {
	case export.ShardColumn:
		texts := array.NewStringBuilder(memory.DefaultAllocator)
		texts.Append(b.shard.String())
		return pick(texts.NewArray(), make([]int32, len(b.kept)))
	case export.DatasetColumn:
		place := b.shard.Dataset
		if r.prefixes != nil {
			place = placeOf(r.prefixes[place])
		}
		return int32s(slices.Repeat([]int32{int32(place)}, len(b.kept)))
	case export.KeyColumn:
		return prefixed(r.prefixes[b.shard.Dataset], r.column(b, row.KeyColumn))
	case export.SampleColumn:
		return int64s(b.samples)
	case export.SimilarColumn:
		return int64s(r.similar[r.sent:][:len(b.kept)])
	case export.RowColumn:
		rows := slices.Clone(b.kept)
		for i := range rows {
			rows[i] += int32(b.first)
		}
		return int32s(rows)
	}
	if i, ok := b.shard.form.places[name]; ok && b.leading[i] != nil {
		return pick(b.leading[i], b.kept)
	}
	for _, c := range r.outcomeColumnsOf(b.shard.form) {
		if c.Name == strings.TrimPrefix(name, export.Prefix) {
			return outcomeValues(c, b.outcomes)
		}
	}
	return array.NewNull(len(b.kept))
}

// outcomeColumnsOf lists those that the rows of a form can have.
func (r *reader) outcomeColumnsOf(f *form) []row.Column {
	columns := shardfile.OutcomeColumns(f.layout)
	if r.look != nil {
		columns = append(columns, r.look.Columns()...)
	}
	return columns
}

func int32s(values []int32) arrow.Array {
	builder := array.NewInt32Builder(memory.DefaultAllocator)
	builder.AppendValues(values, nil)
	return builder.NewArray()
}

func int64s(values []int64) arrow.Array {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	builder.AppendValues(values, nil)
	return builder.NewArray()
}

// pick returns some rows of an array of any type, without copying their values.
func pick(values arrow.Array, rows []int32) arrow.Array {
	typ := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: values.DataType()}
	return array.NewDictionaryArray(typ, int32s(rows), values)
}

func outcomeValues(c row.Column, outcomes []writer.Outcome) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, coltype.Of(c.Type))
	builder.Reserve(len(outcomes))
	for i := range outcomes {
		coltype.Append(builder, c.Value(&outcomes[i]))
	}
	return builder.NewArray()
}
