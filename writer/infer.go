package writer

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// infer works out the layout and the row order of a shard whose stats file does
// not tell: img2dataset's, or a damaged one.
func (s *Stored) infer() error {
	layout, ok := s.file.imageLayout()
	if sealed := s.file.footer.layout; sealed.Format != "" {
		layout, ok = sealed, true
	}
	steps := []func() error{s.mapColumns, s.inferStats}
	if ok {
		s.Layout = layout
	} else {
		s.inferColumns()
		steps = []func() error{s.inferStageColumns, s.inferFormat, s.mapColumns, s.inferOrder, s.inferStats, s.inferEncodeFormat}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// inferStats counts the rows if the stats file is damaged.
func (s *Stored) inferStats() (err error) {
	if s.Stats.Pass == 0 {
		s.Stats, err = s.count()
	}
	return err
}

func (s *Stored) inferColumns() {
	file, key := s.file, s.file.column(row.KeyColumn)
	s.Layout = shardfile.Layout{
		EncodeFormat: encodeFormats[0], ShardDigits: s.name.Digits,
		EXIF: file.column(row.EXIFColumn) > key, ResponseDetails: file.column(row.FinalURLColumn) > key,
	}
	// A hash column follows the key, or with verify_hash stands right before the URL.
	for _, name := range row.Hashes() {
		at := file.column(name)
		isExpected := at >= 0 && at == file.column(row.URLColumn)-1 && s.Layout.Hash == ""
		if at > key || isExpected {
			s.Layout.Hash = name
		}
	}
	inColumn := func(f shardfile.Format) bool { return f.InColumn }
	for _, name := range encodeFormats {
		if at := file.column(name); at > key && file.schema.Field(at).Type.ID() == arrow.BINARY {
			s.Layout.Format, s.Layout.EncodeFormat = shardfile.FindFormat(inColumn).Name, name
		}
	}
}

// inferFormat takes samples that are nowhere for a tar that was moved away.
func (s *Stored) inferFormat() error {
	if s.Layout.Format != "" {
		return nil
	}
	s.Layout.Format = shardfile.UsualFormat.Name
	for _, format := range shardfile.Formats {
		if !format.OwnSamples {
			continue
		}
		if _, err := s.dataset.store.Stat(s.ctx, format.SamplesName(s.name)); !errors.Is(err, fs.ErrNotExist) {
			s.Layout.Format = format.Name
			return err
		}
	}
	return nil
}

// inferOrder sorts img2dataset's rows, which are in order of arrival, by key.
func (s *Stored) inferOrder() error {
	var keys []string
	for index := range s.Rows {
		v, err := s.value(index, s.file.column(row.KeyColumn))
		if err != nil {
			return err
		}
		keys = append(keys, strings.Clone(v.text()))
	}
	s.Layout.RowsPerShard = 1
	if s.Rows > 0 {
		s.Layout.RowsPerShard = max(s.Rows, rowsPerShardOf(keys[0], s.name))
	}
	if s.file.writtenByGo() {
		return nil
	}
	s.order = make([]int32, s.Rows)
	for i := range s.order {
		s.order[i] = int32(i)
	}
	slices.SortStableFunc(s.order, func(a, b int32) int { return cmp.Compare(keys[a], keys[b]) })
	// Enough for the rows that img2dataset's threads have in flight, pictures included.
	s.cache.budget = 64 << 20
	return nil
}

// rowsPerShardOf returns as many rows as a computed key has digits for, or else 1.
func rowsPerShardOf(key string, shard ShardName) int {
	const maxRowDigits = 9
	if !isNumber(key) {
		return 1
	}
	return max(1, int(math.Pow10(min(len(key)-shard.Digits, maxRowDigits))))
}

// inferEncodeFormat looks at the first picture, if one can be had.
func (s *Stored) inferEncodeFormat() error {
	if traits(s.Layout).InColumn {
		return nil
	}
	for row := range s.Rows {
		o, err := s.OutcomeWithImage(row)
		if errors.Is(err, ErrDataMissing) || errors.Is(err, ErrDamaged) {
			break
		}
		if err != nil {
			return err
		}
		if o.Status == Success {
			if slices.Contains(encodeFormats, o.Extension) {
				s.Layout.EncodeFormat = o.Extension
			}
			break
		}
	}
	return s.closeSamples()
}

// inferStageColumns finds them in a file of ours whose stats file is damaged.
// They are those after the key that the rest of the layout does not account for.
func (s *Stored) inferStageColumns() error {
	if !s.file.writtenByGo() {
		return nil
	}
	known := shardfile.OutcomeColumns(s.Layout)
	var columns []row.Column
	for _, field := range s.file.schema.Fields()[s.file.column(row.KeyColumn)+1:] {
		isKnown := slices.ContainsFunc(known, func(c row.Column) bool { return c.Name == field.Name })
		for _, kind := range row.StageTypes() {
			if !isKnown && arrow.TypeEqual(field.Type, coltype.Of(kind)) {
				columns = append(columns, row.Column{Name: field.Name, Type: kind})
			}
		}
	}
	s.Layout.StageColumns = row.FormatColumns(columns)
	return nil
}
