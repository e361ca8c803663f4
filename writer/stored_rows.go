package writer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// mapColumns sorts the file's columns by Layout into the key, the outcome's
// fields, the picture, and all others, which lead.
func (s *Stored) mapColumns() error {
	file := s.file
	key, hash := file.column(row.KeyColumn), file.column(s.Layout.Hash)
	if key < 0 || file.column(row.URLColumn) < 0 {
		return file.explain(errors.New("it has no key or no url column"))
	}
	if s.Layout.GroupRows && file.column(row.PositionColumn) < 0 {
		return file.explain(errors.New("it has no position column"))
	}
	s.outcomes = map[int]row.Column{}
	if _, err := row.ParseColumns(s.Layout.StageColumns); err != nil {
		return file.explain(err) // an inferred layout has the file's names
	}
	for _, column := range shardfile.OutcomeColumns(s.Layout) {
		if file.column(column.Name) < 0 {
			return file.explain(fmt.Errorf("it has no %s column", column.Name))
		}
		s.outcomes[file.column(column.Name)] = column
	}
	for i, field := range file.schema.Fields() {
		_, isOutcome := s.outcomes[i]
		isPicture := traits(s.Layout).InColumn && field.Name == s.Layout.EncodeFormat
		if s.Layout.HashFollows && field.Name == row.URLColumn && hash > key {
			s.leading = append(s.leading, hash)
		}
		isExpectedHash := i == hash && hash < key
		leads := !isOutcome || isExpectedHash
		if leads && i != key && !isPicture {
			s.leading = append(s.leading, i)
		}
	}
	s.leading = append(s.leading, key)
	var fields []arrow.Field
	for _, i := range s.leading {
		fields = append(fields, nullable(file.schema.Field(i).Name, coltype.InDataset(file.schema.Field(i).Type)))
	}
	s.Schema = arrow.NewSchema(fields, nil)
	return nil
}

func (s *Stored) hasCaptions() bool { return s.file.column(row.CaptionColumn) >= 0 }

func (s *Stored) value(row, column int) (value, error) {
	if row < 0 || row >= s.Rows {
		return value{}, fmt.Errorf("shard %s has %d rows, and no row %d", s.name, s.Rows, row)
	}
	return s.cache.value(s.position(row), column)
}

// position returns a row's place in the file.
func (s *Stored) position(row int) int {
	if s.order != nil {
		return int(s.order[row])
	}
	return row
}

func (s *Stored) records(yield func(arrow.Record, error) bool) {
	const batchRows, batchBytes = 256, 1 << 20
	builder := array.NewRecordBuilder(memory.DefaultAllocator, s.Schema)
	for row := range s.Rows {
		if err := s.copyRow(builder, row); err != nil {
			yield(nil, err)
			return
		}
		full := builder.Field(0).Len() == batchRows || recordBytes(builder) >= batchBytes
		if !full && row < s.Rows-1 {
			continue
		}
		if !yield(builder.NewRecord(), nil) {
			return
		}
	}
}

func (s *Stored) copyRow(builder *array.RecordBuilder, row int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, column := range s.leading {
		v, err := s.value(row, column)
		if err != nil {
			return err
		}
		v.copyTo(builder.Field(i))
	}
	return nil
}

func (s *Stored) metadata(index int) (o Outcome, stem string, err error) {
	for place, column := range s.outcomes {
		v, err := s.value(index, place)
		if err != nil {
			return Outcome{}, "", err
		}
		setField(column, &o, v)
	}
	if !row.Valid(o.Status) {
		return Outcome{}, "", s.file.explain(fmt.Errorf("row %d has no known status", index))
	}
	if o.Status != Success && s.Layout.Hash != "" && s.Schema.HasField(s.Layout.Hash) {
		o.Hash = "" // it is the expected one
	}
	stem, err = s.stem(index)
	return o, stem, err
}

// setField gives an outcome the value of one of its columns.
func setField(column row.Column, o *Outcome, v value) {
	if column.Field == nil {
		setStageValue(column, o, v)
		return
	}
	number, _ := v.signed()
	switch field := column.Field(o).(type) {
	case *Status:
		*field = row.ParseStatus(v.text())
	case *string:
		*field = strings.Clone(v.text())
	case *int:
		*field = int(number)
	case *int64:
		*field = number
	}
}

// setStageValue undoes stageValue.
func setStageValue(column row.Column, o *Outcome, v value) {
	if v.null() {
		return
	}
	switch column.Type {
	case row.Int64:
		number, _ := v.signed()
		o.Set(column.Name, number)
	case row.Float64:
		number, _ := v.float()
		o.Set(column.Name, number)
	case row.Floats:
		column.Set(o, coltype.Value(v.array, v.index))
	default:
		o.Set(column.Name, strings.Clone(v.text()))
	}
}

// successKey returns a row's stem, and whether it is a success.
func (s *Stored) successKey(index int) (string, bool, error) {
	v, err := s.value(index, s.file.column(row.StatusColumn))
	if err != nil {
		return "", false, err
	}
	status := row.ParseStatus(v.text())
	if !row.Valid(status) {
		_, _, err := s.metadata(index) // for its error
		return "", false, err
	}
	stem, err := s.stem(index)
	return stem, status == Success, err
}

// stem returns the name of a row's picture, less its extension.
func (s *Stored) stem(index int) (string, error) {
	key, err := s.value(index, s.file.column(row.KeyColumn))
	if err != nil || !s.Layout.GroupRows {
		return key.text(), err
	}
	position, err := s.value(index, s.file.column(row.PositionColumn))
	return groupedStem(key.text(), position), err
}

// keyOf undoes stem.
func (s *Stored) keyOf(stem string) string {
	if s.Layout.GroupRows {
		return stem[:strings.LastIndexByte(stem, '.')]
	}
	return stem
}
