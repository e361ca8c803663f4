package sources

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/worker/looks"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// column returns the values of the kept rows: nulls, if their shard lacks it.
func (s *scan) column(leading []arrow.Array, name string) arrow.Array {
	switch name {
	case export.ShardColumn:
		texts := array.NewStringBuilder(memory.DefaultAllocator)
		texts.Append(s.shard.String())
		return pick(texts.NewArray(), make([]int32, len(s.kept)))
	case export.DatasetColumn:
		place := s.shard.Dataset
		if s.prefixes != nil {
			place = placeOf(s.prefixes[place])
		}
		return int32s(slices.Repeat([]int32{int32(place)}, len(s.kept)))
	case export.KeyColumn:
		return prefixed(s.prefixes[s.shard.Dataset], s.column(leading, row.KeyColumn))
	case export.SampleColumn:
		return int64s(s.samples)
	case export.SimilarColumn:
		return int64s(s.similar[s.sent:][:len(s.kept)])
	case export.RowColumn:
		rows := slices.Clone(s.kept)
		for i := range rows {
			rows[i] += int32(s.first)
		}
		return int32s(rows)
	}
	if i, ok := s.shard.form.places[name]; ok && leading[i] != nil {
		return pick(leading[i], s.kept)
	}
	columns := shardfile.OutcomeColumns(s.shard.form.layout)
	if s.toDecode != nil {
		columns = append(columns, s.looker.Columns()...)
	}
	for _, c := range columns {
		if c.Name == strings.TrimPrefix(name, export.Prefix) {
			return outcomeValues(c, s.outcomes)
		}
	}
	return array.NewNull(len(s.kept))
}

// textAt is empty for a null.
func textAt(values arrow.Array, i int) []byte {
	text, _ := column.Cell{Values: values, Row: i}.Text()
	return text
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

func prefixed(prefix string, keys arrow.Array) arrow.Array {
	if prefix == "" {
		return keys
	}
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range keys.Len() {
		builder.Append(prefix + string(textAt(keys, i)))
	}
	return builder.NewArray()
}

// sampleOf numbers the samples. It takes every row in turn, since neighbouring samples in tars may have the same key.
func (s *scan) sampleOf(leading []arrow.Array, index int) int64 {
	at, has := s.shard.form.places[export.PositionColumn]
	if !has || leading[at] == nil {
		return 0
	}
	last, key := &s.last, textAt(leading[s.shard.form.places[row.KeyColumn]], index)
	var position int64
	if positions, ok := leading[at].(*array.Int64); ok {
		position = positions.Value(index)
	}
	var location []byte
	if at, has := s.shard.form.places[export.PlaceColumn]; has {
		location = textAt(leading[at], index)
	}
	follows := s.first+index > 0 && position > last.position && bytes.Equal(key, last.key)
	if !follows || fileOf(location) != fileOf(last.location) {
		last.sample++
	}
	last.position = position
	last.key = append(last.key[:0], key...)
	last.location = append(last.location[:0], location...)
	return last.sample
}

// fileOf is the zero File for a row of a dataset, which has no place.
func fileOf(location []byte) place.File {
	at, _ := place.Parse(string(location))
	return at.File
}

// findSimilar returns export.SimilarColumn for all the rows of a read: a hash of the key of
// the earliest that each is linked to, so that later rows do not change it.
func (r *reader) findSimilar(ctx context.Context) ([]int64, error) {
	c := r.config
	c.PerceptualHash, c.Measure = []string{row.PHashColumn}, nil
	looker, err := looks.New(c)
	if err != nil {
		return nil, err
	}
	var keys []int64
	var hashes []uint64
	var hashed []int32 // the rows that have one
	s := &scan{reader: r, columns: []string{row.KeyColumn, export.Prefix + row.PHashColumn}, looker: looker, toDecode: c.PerceptualHash}
	s.send = func(columns []arrow.Array, length int) error {
		for i := range length {
			if hash, err := strconv.ParseUint(string(textAt(columns[1], i)), 16, 64); err == nil {
				hashes, hashed = append(hashes, hash), append(hashed, int32(len(keys)))
			}
			keys = append(keys, int64(xxh3.Hash(row.PlainKey(nil, textAt(columns[0], i)))))
		}
		return nil
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	earliest, err := similar.Clusters(ctx, hashes, c.ScratchDir)
	for i, first := range earliest {
		keys[hashed[i]] = keys[hashed[first]]
	}
	return keys, err
}
