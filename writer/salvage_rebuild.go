package writer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// rebuild makes the rows from the list, the samples and what can be read of the Parquet file.
func (s *salvage) rebuild() error {
	if s.Schema == nil {
		if err := s.guessColumns(); err != nil {
			return err
		}
	}
	if err := s.placeOrphans(); err != nil {
		return err
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, s.Schema)
	for index := range s.rows {
		s.rebuildRow(builder, index)
	}
	record := builder.NewRecord()
	s.Records = func(yield func(arrow.Record, error) bool) { yield(record, nil) }
	if err := s.keepRemovedOut(); err != nil {
		return err
	}
	source := "the list and what is left of the shard"
	if s.listed == nil {
		source = "what is left of the shard, without the list"
	}
	s.note("%s is rebuilt from %s; values that only it had could not be checked", metadataName(s.name), source)
	if s.listed == nil { // or else they never had one
		s.noteCount(record.Column(s.Schema.FieldIndices(row.URLColumn)[0]).NullN(), "rows without a URL")
	}
	return nil
}

func (s *salvage) rebuildRow(builder *array.RecordBuilder, index int) {
	r := &s.rows[index]
	_, described := parseFields(s.found.described[r.key])
	last := s.Schema.NumFields() - 1
	for i, field := range s.Schema.Fields()[:last] {
		v := s.bestValue(index, field, described[field.Name])
		v.copyTo(builder.Field(i))
		if field.Name == row.URLColumn && v.text() == "" {
			r.noURL = true
		}
	}
	put(builder.Field(last), keyOfStem(r.key))
	if r.outcome.Status == Success {
		r.outcome = s.describe(r.key, r.outcome)
	}
}

// bestValue prefers a sample to the damaged file, but only for the types that it holds exactly.
func (s *salvage) bestValue(index int, field arrow.Field, described json.RawMessage) value {
	known := s.knownCell(index, field.Name)
	isExact := field.Type.ID() == arrow.STRING || arrow.IsInteger(field.Type.ID())
	switch {
	case s.listed != nil:
		return known
	case isExact && described != nil:
		return parseValue(described, field.Type)
	}
	return cmp.Or(known, parseValue(described, field.Type))
}

// describe returns the outcome of a row that has a picture, by its sample's own account if there is one.
func (s *salvage) describe(key string, known Outcome) Outcome {
	_, described := parseFields(s.found.described[key])
	o := s.readOutcome(func(column row.Column) value { return parseValue(described[column.Name], coltype.Of(column.Type)) })
	if o.Status != Success {
		o = known
	}
	o.Status, o.Error = Success, ""
	return o
}

// parseFields returns the members of a sample's JSON and their order, or none if it is damaged.
func parseFields(data []byte) (names []string, fields map[string]json.RawMessage) {
	if json.Unmarshal(data, &fields) != nil {
		return nil, nil
	}
	place := func(name string) int { return bytes.Index(data, append(appendQuoted(nil, name), ':')) }
	return slices.SortedFunc(maps.Keys(fields), func(a, b string) int { return place(a) - place(b) }), fields
}

// parseValue is null for what does not fit the type. A tfrecord does not tell a list of
// one from its item, and anything fits a column of text.
func parseValue(text json.RawMessage, kind arrow.DataType) value {
	if len(text) == 0 {
		return value{}
	}
	for _, form := range []string{"[" + string(text) + "]", "[[" + string(text) + "]]", "[" + string(appendQuoted(nil, string(text))) + "]"} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader(form), array.WithUseNumber())
		if err == nil && values.Len() == 1 {
			return valueAt(values, 0)
		}
	}
	return value{}
}

// guessColumns takes them from a sample, when nothing else is left.
func (s *salvage) guessColumns() error {
	for _, p := range s.found.candidates {
		names, described := parseFields(s.found.described[p.key])
		if described[row.KeyColumn] == nil || described[row.URLColumn] == nil {
			continue
		}
		var fields []arrow.Field
		for _, name := range names {
			fields = append(fields, nullable(name, s.guessType(name)))
		}
		guess := &Stored{name: s.name, Layout: s.Layout, file: &parquetFile{schema: arrow.NewSchema(fields, nil)}}
		guess.file.watchedFile = &watchedFile{dataset: s.dataset, name: metadataName(s.name)}
		if s.stats.FormatVersion == 0 {
			guess.inferColumns()
			guess.Layout.Format, guess.Layout.EncodeFormat = s.Layout.Format, s.Layout.EncodeFormat
			guess.Layout.RowsPerShard = max(rowsPerShardOf(keyOfStem(p.key), s.name), s.Rows, len(s.found.candidates))
		}
		if guess.mapColumns() == nil {
			s.Layout, s.Schema = guess.Layout, guess.Schema
			return s.nameRows()
		}
	}
	if len(s.found.candidates) > 0 {
		return s.refuseOrphans()
	}
	return s.nothingLeft()
}

func (s *salvage) nothingLeft() error {
	return fmt.Errorf("neither the list nor a file tells the rows of shard %s of %s: %w", s.name, s.dataset.Location(), ErrDataMissing)
}

// guessType takes all but numbers for text.
func (s *salvage) guessType(name string) arrow.DataType {
	var kind arrow.DataType = arrow.BinaryTypes.String
	for _, data := range s.found.described {
		_, described := parseFields(data)
		text := string(described[name])
		if _, err := strconv.ParseInt(text, 10, 64); err == nil {
			kind = arrow.PrimitiveTypes.Int64
		} else if _, err := strconv.ParseFloat(text, 64); err == nil {
			return arrow.PrimitiveTypes.Float64
		}
	}
	return kind
}

// placeOrphans finds rows for the samples whose keys were only in the Parquet file.
func (s *salvage) placeOrphans() error {
	if s.listed == nil && len(s.found.numbers) > 0 {
		return s.placeGroups()
	}
	if s.listed == nil && s.stats.Pass == 0 {
		s.Rows = max(s.Rows, len(s.found.described))
		for _, p := range s.orphans() {
			number, err := strconv.Atoi(strings.TrimPrefix(p.key, s.name.String()))
			if err == nil && number < s.Layout.RowsPerShard && !s.opts.KeptKeys {
				s.Rows = max(s.Rows, number+1)
			}
		}
		if s.Rows == 0 {
			return s.nothingLeft()
		}
		s.Layout.RowsPerShard = max(s.Layout.RowsPerShard, s.Rows)
		if err := s.nameRows(); err != nil {
			return err
		}
	}
	index := 0
	for _, p := range s.orphans() {
		for index < s.Rows && !s.isVacant(index) {
			index++
		}
		if index == s.Rows || s.listed != nil {
			return s.refuseOrphans()
		}
		s.rows[index].key, s.rowOf[p.key] = p.key, index
	}
	return nil
}

// placeGroups gives the rows that samples tell of the places that they had, for want of the list.
func (s *salvage) placeGroups() error {
	s.Layout.GroupRows = true // an inferred layout does not know
	if s.stats.Pass == 0 {
		s.Rows = max(s.Rows, slices.Max(slices.Collect(maps.Values(s.found.numbers)))+1)
	}
	if err := s.nameRows(); err != nil {
		return err
	}
	for _, stem := range slices.Sorted(maps.Keys(s.found.numbers)) {
		if number := s.found.numbers[stem]; number < s.Rows {
			delete(s.rowOf, s.rows[number].key)
			s.rows[number].key, s.rowOf[stem] = stem, number
		}
	}
	if len(s.orphans()) > 0 {
		return s.refuseOrphans()
	}
	return nil
}

// isVacant reports whether a row lacks a sample that it may have had.
func (s *salvage) isVacant(index int) bool {
	r := s.rows[index]
	return len(s.found.byKey[r.key]) == 0 && r.outcome.Error == "" && s.removedCause(index) == ""
}

func (s *salvage) removedCause(index int) string {
	for cause, text := range s.stats.Removed {
		// Only the digit that has the row's bit is read.
		if at := len(text) - 1 - index/4; at >= 0 {
			if digit, _ := strconv.ParseUint(text[at:at+1], 16, 8); digit>>(index%4)&1 == 1 {
				return cause
			}
		}
	}
	return ""
}

// keepRemovedOut marks the removed rows. An earlier release's stats file only counts
// them, so every row that could be one of them is then taken for one.
func (s *salvage) keepRemovedOut() error {
	missing := maps.Clone(s.stats.StatusDict)
	for index := range s.rows {
		r := &s.rows[index]
		if cause := s.removedCause(index); cause != "" {
			r.outcome = row.Removed(r.outcome, cause)
		}
		if missing[r.outcome.Error] > 0 {
			missing[r.outcome.Error]--
		}
	}
	doubt := ""
	for _, cause := range slices.Sorted(maps.Keys(missing)) {
		if row.IsRemoved(cause) && missing[cause] > 0 && !row.IsScrubbed(doubt) {
			doubt = cause
		}
	}
	if doubt == "" {
		return nil
	}
	if len(s.found.described) > s.stats.Successes {
		return s.refuse(s.samplesName(), "it has samples that were removed, and only the Parquet file told which")
	}
	s.note("it is not known which rows were removed, so all without a picture and a known cause count as %q", doubt)
	for index := range s.rows {
		if r := &s.rows[index]; s.isVacant(index) && r.outcome.Status != Success {
			r.outcome = row.Removed(r.outcome, doubt)
		}
	}
	return nil
}
