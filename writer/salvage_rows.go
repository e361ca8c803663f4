package writer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// findRows settles the layout, and gives the rows their keys and the outcomes that
// the Parquet file has. Without that and the list, rebuild adds the rows that samples show.
func (s *salvage) findRows() error {
	if s.stored != nil {
		s.Layout, s.Rows, s.Schema, s.Records = s.stored.Layout, s.stored.Rows, s.stored.Schema, s.stored.Records
	}
	if s.usable {
		return s.nameRows()
	}
	if err := s.findStandIn(); err != nil {
		return err
	}
	if s.stored == nil && s.file != nil {
		if err := s.readPages(); err != nil {
			return err
		}
	}
	return s.nameRows()
}

func (s *salvage) nameRows() error {
	if _, err := row.ParseColumns(s.Layout.StageColumns); err != nil {
		return err
	}
	keys, err := s.findKeys()
	if err != nil {
		return err
	}
	s.rows, s.rowOf = make([]salvagedRow, s.Rows), map[string]int{}
	for index, key := range keys {
		s.rowOf[key] = index
		s.rows[index].key = key
		s.rows[index].outcome = s.readOutcome(func(column row.Column) value { return s.cell(index, column.Name) })
	}
	return nil
}

func (s *salvage) readOutcome(read func(row.Column) value) (o Outcome) {
	for _, column := range shardfile.OutcomeColumns(s.Layout) {
		setField(column, &o, read(column))
	}
	if o.Status != Success && s.Schema != nil && s.Schema.HasField(s.Layout.Hash) {
		o.Hash = "" // it is the expected one
	}
	if o.Status != Success && o.Error == "" && !s.usable {
		o.Status = 0 // it may have been removed
	}
	return o
}

// findStandIn takes the layout and the columns from the list, or else from another shard.
func (s *salvage) findStandIn() (err error) {
	var listed *Listed
	if s.opts.Listed != nil {
		listed, err = s.opts.Listed()
	}
	if err != nil {
		return err
	}
	if s.stored == nil || s.stats.FormatVersion > 0 {
		s.Rows = max(s.Rows, s.stats.Count)
	}
	switch {
	case listed != nil && (s.Rows == 0 || listed.Rows == s.Rows):
		err = s.takeListed(listed)
	case s.stored == nil:
		err = s.takeSibling()
	}
	if s.stats.FormatVersion > 0 {
		s.Layout = s.stats.Layout
	} else if s.sums.layout.Format != "" {
		s.Layout = s.sums.layout
	}
	if err != nil || s.Layout.Format != "" {
		return err
	}
	guess := &Stored{ctx: s.ctx, dataset: s.dataset, name: s.name}
	err = guess.inferFormat()
	s.Layout = shardfile.Layout{Format: guess.Layout.Format, EncodeFormat: encodeFormats[0], ShardDigits: s.name.Digits}
	return err
}

func (s *salvage) takeListed(listed *Listed) error {
	var fields []arrow.Field
	for _, field := range listed.Schema.Fields() {
		fields = append(fields, nullable(field.Name, coltype.InDataset(field.Type)))
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for record, err := range listed.Records {
		if err != nil {
			return err
		}
		for i, column := range record.Columns() {
			for index := range column.Len() {
				valueAt(column, index).copyTo(builder.Field(i))
			}
		}
	}
	s.listed = builder.NewRecord()
	if !s.listed.Schema().HasField(row.KeyColumn) {
		fields = append(fields, nullable(row.KeyColumn, arrow.BinaryTypes.String))
	}
	s.Layout, s.Rows, s.Schema = listed.Layout, int(s.listed.NumRows()), arrow.NewSchema(fields, nil)
	return nil
}

func (s *salvage) takeSibling() error {
	for name, err := range s.dataset.Done(s.ctx) {
		if err != nil {
			return err
		}
		sibling, err := s.dataset.Read(s.ctx, name, false)
		if storeError(err) != nil {
			return err
		}
		if err != nil {
			continue
		}
		if err := sibling.Close(); err != nil {
			return err
		}
		fits := s.stats.FormatVersion == 0 || sibling.Layout == s.stats.Layout
		if fits && name != s.name {
			s.Layout, s.Schema = sibling.Layout, sibling.Schema
			break
		}
	}
	return nil
}

// knownCell is the list's, or without a list the Parquet file's. It is null if that lacks the column.
func (s *salvage) knownCell(index int, name string) value {
	if s.listed == nil {
		return s.cell(index, name)
	}
	if places := s.listed.Schema().FieldIndices(name); len(places) > 0 {
		return valueAt(s.listed.Column(places[0]), index)
	}
	return value{}
}

// findKeys trusts the keys of a damaged file only if they were given by the list.
func (s *salvage) findKeys() (keys []string, err error) {
	if s.Layout.GroupRows {
		return s.findStems(), nil
	}
	maker := keysOf(s.name, s.Layout)
	var computed []string
	givenLead := 0 // over the computed keys that the file has
	for index := range s.Rows {
		v := s.knownCell(index, row.KeyColumn)
		given := strings.Clone(v.text())
		if given == "" && s.opts.KeptKeys {
			given = "lost-" + maker.Computed(index) // that alone may be another sample's key
		}
		key, _ := maker.Keep(given, index)
		keys, computed = append(keys, key), append(computed, maker.Computed(index))
		if len(key) != len(computed[0]) || !strings.HasPrefix(key, s.name.String()) {
			givenLead++
		} else if !v.null() {
			givenLead--
		}
	}
	if s.usable || s.stored == nil {
		return keys, nil
	}
	if s.listed == nil && givenLead <= 0 && !s.opts.KeptKeys {
		keys = computed
	}
	return keys, s.orderByKeys(keys)
}

// findStems is findKeys for grouped rows, whose keys are never computed. A row whose key
// is lost becomes a sample of its own.
func (s *salvage) findStems() (stems []string) {
	for index := range s.Rows {
		key := s.knownCell(index, row.KeyColumn).text()
		if key == "" || !row.SafeKey(key) {
			key = fmt.Sprintf("lost-%s-%d", s.name, index)
		}
		stems = append(stems, groupedStem(key, s.knownCell(index, row.PositionColumn)))
	}
	return stems
}

// orderByKeys finds the rows in a damaged file of img2dataset's, which has them in any
// order. Those whose keys are spoilt get the places that are left.
func (s *salvage) orderByKeys(keys []string) error {
	if s.stored.file.writtenByGo() {
		return nil
	}
	if len(keys) != s.stored.Rows {
		return s.refuse(s.file.name, fmt.Sprintf("it has %d of the shard's %d rows", s.stored.Rows, len(keys)))
	}
	s.stored.order = nil
	order := slices.Repeat([]int32{-1}, len(keys))
	var spare []int32
	for position := range keys {
		key := s.cell(position, row.KeyColumn).text()
		if index, known := slices.BinarySearch(keys, key); known && order[index] < 0 {
			order[index] = int32(position)
		} else {
			spare = append(spare, int32(position))
		}
	}
	for index := range order {
		if order[index] < 0 {
			order[index], spare = spare[0], spare[1:]
		}
	}
	s.stored.order = order
	return nil
}
