package writer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/row/coltype"
)

// readMetadata opens the Parquet file, and finds out whether it can be used as it is.
func (s *salvage) readMetadata() error {
	file, err := s.open(fileName(s.name, metadataSuffix))
	if err != nil {
		return storeError(err)
	}
	s.file = file
	intact := func() (bool, error) {
		readable, err := s.parse(file)
		if !readable || s.stored.Layout.Format != parquetFormat {
			return readable, err
		}
		return s.columnIntact()
	}
	guarded := func() bool {
		return s.stored != nil && s.stored.Layout.Format != parquetFormat || s.sums.pictures != ""
	}
	s.metadata, err = s.mend(file, intact, guarded)
	if err != nil {
		return err
	}
	s.usable, err = s.parse(file)
	if err == nil && s.metadata == proven && s.stats.Pass > 0 && !s.fitsStats() {
		s.dropStats()
		s.usable, err = s.parse(file)
	}
	if err != nil || !s.usable || s.metadata >= likely {
		return err
	}
	// A digest that differs may itself be the damage, but only in a damaged stats file.
	err = s.stored.file.checkStart()
	s.usable = err == nil && (s.metadata == unproven || s.stats.Pass == 0)
	if s.usable && s.sums.pictures == "" {
		s.note("%s could not be checked, for lack of a checksum", file.name)
	}
	return storeError(err)
}

// fitsStats finds damage in a stats file that has no checksum of its own.
func (s *salvage) fitsStats() bool {
	layout := s.stats.Layout
	if !s.usable || layout.ShardDigits != s.name.Digits || layout.RowsPerShard < s.stored.Rows {
		return false
	}
	copied, hasCopy := s.stored.file.imageLayout()
	_, err := newTable(s.stored.Schema, layout)
	leadersLead := s.stored.leading[len(s.stored.leading)-2] < s.stored.file.column(row.KeyColumn)
	return err == nil && leadersLead && (!hasCopy || copied == layout)
}

// parse opens a file as far as it goes, and reports whether all its metadata can be read.
func (s *salvage) parse(file *watchedFile) (bool, error) {
	s.stored, s.sums = nil, footer{}
	parsed := &parquetFile{watchedFile: file}
	if err := parsed.guard(parsed.readFooter); err != nil {
		return false, storeError(err)
	}
	s.sums = parsed.footer
	stored, err := s.dataset.newStored(s.ctx, s.name, s.stats.Stats, parsed)
	if err := stored.closeSamples(); err != nil {
		return false, err
	}
	if stored.Schema != nil {
		s.stored = stored
	}
	if err == nil {
		_, err = stored.checkRows()
	}
	return err == nil, storeError(err)
}

// cell reads a column of the Parquet file by name. It is null if that cannot be done.
func (s *salvage) cell(index int, name string) (value, error) {
	if s.stored == nil || index >= s.stored.Rows {
		return value{}, nil
	}
	chunk := [2]int{s.stored.file.groupOf(s.stored.position(index)), s.stored.file.column(name)}
	if chunk[1] < 0 || s.unreadable[chunk] {
		return value{}, nil
	}
	v, err := s.stored.value(index, chunk[1])
	s.unreadable[chunk] = err != nil
	return v, storeError(err)
}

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
	keys, err := s.findKeys()
	if err != nil {
		return err
	}
	s.rows, s.rowOf = make([]salvagedRow, s.Rows), map[string]int{}
	for index, key := range keys {
		s.rowOf[key] = index
		s.rows[index].key = key
		s.rows[index].outcome, err = s.readOutcome(func(column row.Column) (value, error) { return s.cell(index, column.Name) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *salvage) readOutcome(read func(row.Column) (value, error)) (o Outcome, err error) {
	columns, err := outcomeColumns(s.Layout)
	if err != nil {
		return o, err
	}
	for _, column := range columns {
		v, err := read(column)
		if err != nil {
			return o, err
		}
		setField(column, &o, v)
	}
	if o.Status != Success && s.Schema != nil && s.Schema.HasField(s.Layout.Hash) {
		o.Hash = "" // it is the expected one
	}
	if o.Status != Success && o.Error == "" && !s.usable {
		o.Status = 0 // it may have been removed
	}
	return o, nil
}

// findStandIn takes the layout and the columns from the list, or else from another shard.
func (s *salvage) findStandIn() error {
	var listed *Listed
	if s.opts.Listed != nil {
		var err error
		listed, err = s.opts.Listed()
		if err != nil {
			return err
		}
	}
	if s.stored == nil || s.stats.FormatVersion > 0 {
		s.Rows = max(s.Rows, s.stats.Count)
	}
	var err error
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
	s.Layout = Layout{Format: guess.Layout.Format, EncodeFormat: encodeFormats[0], ShardDigits: s.name.Digits}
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
		if name != s.name && (s.stats.FormatVersion == 0 || sibling.Layout == s.stats.Layout) {
			s.Layout, s.Schema = sibling.Layout, sibling.Schema
			break
		}
	}
	return nil
}

// listedCell is null for a column that the list lacks.
func (s *salvage) listedCell(index int, name string) value {
	if places := s.listed.Schema().FieldIndices(name); len(places) > 0 {
		return valueAt(s.listed.Column(places[0]), index)
	}
	return value{}
}

// findKeys trusts the keys of a damaged file only if they were given by the list.
func (s *salvage) findKeys() (keys []string, err error) {
	maker := row.NewKeys(s.name.Digits, s.Layout.RowsPerShard)
	maker.Begin(s.name.ID)
	var computed []string
	givenLead := 0 // over the computed keys that the file has
	for index := range s.Rows {
		v, err := s.cell(index, row.KeyColumn)
		if err != nil {
			return nil, err
		}
		if s.listed != nil {
			v = s.listedCell(index, row.KeyColumn)
		}
		key, _ := maker.Keep(strings.Clone(v.text()), index)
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
	if s.listed == nil && givenLead <= 0 {
		keys = computed
	}
	return keys, s.orderByKeys(keys)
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
		v, err := s.cell(position, row.KeyColumn)
		if err != nil {
			return err
		}
		if index, known := slices.BinarySearch(keys, v.text()); known && order[index] < 0 {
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
