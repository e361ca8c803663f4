package writer

import (
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// readMetadata opens the Parquet file, and finds out whether it can be used as it is.
func (s *salvage) readMetadata() error {
	file, err := s.open(metadataName(s.name))
	if err != nil {
		return storeError(err)
	}
	s.file = file
	inColumn := func() bool { return s.stored == nil || traits(s.stored.Layout).InColumn } // or may be
	intact := func() bool {
		if !s.parse() {
			return false
		}
		return !inColumn() || s.columnIntact()
	}
	s.metadata, err = s.mend(file, intact, func() bool { return !inColumn() || s.sums.pictures != "" })
	if err != nil {
		return err
	}
	s.usable = s.parse()
	if s.err == nil && s.metadata == proven && s.stats.Pass > 0 && !s.fitsStats() {
		s.dropStats()
		s.usable = s.parse()
	}
	if !s.usable || s.metadata >= likely {
		return nil
	}
	// A digest that differs may itself be the damage, but only in a damaged stats file.
	err = s.stored.file.checkStart()
	unrefuted := s.metadata == unproven || s.stats.Pass == 0
	s.usable = err == nil && unrefuted
	if s.usable && s.sums.pictures == "" {
		s.note("%s could not be checked, for lack of a checksum", file.name)
	}
	return storeError(err)
}

// fitsStats finds damage in a stats file that has no checksum of its own.
func (s *salvage) fitsStats() bool {
	layout := s.stats.Layout
	if !s.usable || layout.ShardDigits != s.name.Digits {
		return false
	}
	if layout.RowsPerShard < s.stored.Rows && !layout.GroupRows {
		return false
	}
	copied, hasCopy := s.stored.file.imageLayout()
	_, err := newTable(s.stored.Schema, layout)
	leadersLead := s.stored.leading[len(s.stored.leading)-2] < s.stored.file.column(row.KeyColumn)
	copyDiffers := hasCopy && copied != layout
	return err == nil && leadersLead && !copyDiffers
}

// parse opens the Parquet file as far as it goes, and reports whether all its metadata can be read.
func (s *salvage) parse() bool {
	s.stored, s.sums = nil, footer{}
	parsed := &parquetFile{watchedFile: s.file}
	err := parsed.guard(parsed.readFooter)
	if err == nil {
		var stored *Stored
		stored, err = s.dataset.newStored(s.ctx, s.name, s.stats.Stats, parsed)
		s.fail(stored.closeSamples())
		s.sums = parsed.footer
		if stored.Schema != nil {
			s.stored = stored
		}
	}
	if err == nil {
		_, err = s.stored.checkRows()
	}
	s.fail(storeError(err))
	return err == nil
}

// cell reads a column of the Parquet file by name. It is null if that cannot be done.
func (s *salvage) cell(index int, name string) value {
	if s.err != nil || s.stored == nil || index >= s.stored.Rows {
		return value{}
	}
	chunk := [2]int{s.stored.file.groupOf(s.stored.position(index)), s.stored.file.column(name)}
	if chunk[1] < 0 || s.unreadable[chunk] {
		return value{}
	}
	v, err := s.stored.value(index, chunk[1])
	s.unreadable[chunk] = err != nil
	s.fail(storeError(err))
	return v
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
		s.rows[index].outcome = s.readOutcome(func(column row.Column) value { return s.cell(index, column.Name) })
	}
	return nil
}

func (s *salvage) readOutcome(read func(row.Column) value) (o Outcome) {
	columns, err := outcomeColumns(s.Layout)
	s.fail(err)
	for _, column := range columns {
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
