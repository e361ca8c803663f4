package prepare

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A sieve tests the columns of --where as they are read, so that no other is built for a
// row that goes. It leaves to the chooser any batch with something to tell the user.
type sieve struct {
	*converter
	filter *where.Filter
	cells  []column.Cell
}

// newSieve returns nil unless each row of the files is tested by itself, on cells as they
// are read, and nothing else needs to see the rows that go.
func (l *List) newSieve() (*table.Sieve, error) {
	needsEveryRow := l.config.Join != "" || l.config.GroupRows || l.flattens() || l.checkRow != nil
	if l.columns.condition == nil || needsEveryRow {
		return nil, nil
	}
	var places []int
	for _, c := range l.columns.tested {
		isFallback := l.fallbacks != nil && c.from == l.fallbacks[0].from
		if c.from < firstReadCell || isFallback {
			return nil, nil
		}
		places = append(places, c.from-firstReadCell)
	}
	filter, err := l.compileFilter()
	s := &sieve{
		converter: newConverter(l.columns.tested, l.config.InputEncoding),
		filter:    filter,
		cells:     make([]column.Cell, firstReadCell+len(l.paths)),
	}
	return &table.Sieve{Columns: places, Keeps: s.keeps}, err
}

// load fills the builders, and reports whether every cell was sound.
func (s *sieve) load(columns []arrow.Array) bool {
	s.reset()
	s.misfit = nil
	s.flaws = newFlaws(&source{}, func(string) {})
	for i, values := range columns {
		wanted := s.columns[i]
		path := wanted.side.paths[wanted.from-firstReadCell]
		if wanted.role == roleTested && len(path) == 0 && s.builders[i].Load(values) {
			continue
		}
		for row := range values.Len() {
			s.cells[wanted.from] = column.Cell{Values: values, Row: row}.At(path)
			s.add(i, s.cells)
		}
	}
	return s.misfit == nil && len(s.flaws.counts) == 0
}

func (s *sieve) keeps(columns []arrow.Array, rows int) []bool {
	if !s.load(columns) {
		return nil
	}
	kept := make([]bool, rows)
	var row int
	value := func(i int) any { return s.builders[i].Value(row) }
	for row = range kept {
		var err error
		kept[row], err = s.filter.Keeps(value)
		if err != nil {
			return nil
		}
	}
	return kept
}
