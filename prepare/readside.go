package prepare

import (
	"cmp"
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// batchesAhead lets files be decoded on one core while rows are chosen on another.
const batchesAhead = 8

// A fileBatch is a batch, and where it comes from. One of no rows ends its file.
type fileBatch struct {
	table.Batch
	flaws    *flaws
	form     column.Form
	firstRow int64
}

// readSide visits the cells of every row of a side's files.
func (c *chooser) readSide(ctx context.Context, reader *cellReader, visit func([]column.Cell) error) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	batches := make(chan fileBatch, batchesAhead)
	var readErr error // the rows before it still count
	go func() {
		defer close(batches)
		for i := 0; i < len(reader.files) && readErr == nil; i++ {
			readErr = c.sendFile(ctx, reader.side, reader.files[i], batches)
		}
	}()
	for batch := range batches {
		if err == nil {
			err = c.readBatch(reader, batch, visit)
		}
		if err != nil {
			stop()
		}
	}
	return cmp.Or(err, readErr)
}

func (c *chooser) sendFile(ctx context.Context, s *side, file *listFile, batches chan<- fileBatch) error {
	t, err := s.describe(ctx, file)
	if err != nil {
		return err
	}
	next := fileBatch{flaws: newFlaws(file, c.warn), form: t.Form}
	next.flaws.note(t)
	send := func(batch table.Batch) error {
		next.Batch = batch
		select {
		case batches <- next:
		case <-ctx.Done():
		}
		next.firstRow += int64(batch.Len)
		return ctx.Err()
	}
	pass := table.Pass{Batch: send, Flaw: next.flaws.addLine}
	if len(t.Types) == len(s.paths) { // or else it has outcomes, which count in every row
		pass.Prefilter = c.prefilter
	}
	if err := t.Read(ctx, pass); err != nil {
		return file.annotate(err)
	}
	return send(table.Batch{})
}

func (c *chooser) readBatch(reader *cellReader, batch fileBatch, visit func([]column.Cell) error) (err error) {
	c.flaws, c.form = batch.flaws, batch.form
	defer c.damaged(&err)
	if batch.Columns == nil {
		c.flaws.total()
	}
	c.prefiltered = batch.Kept != nil
	for row := range batch.Len {
		if c.prefiltered && !batch.Kept[row] {
			reader.rows++
			c.rows++
			c.filtered++
			continue
		}
		c.row = batch.firstRow + int64(row)
		if err := reader.read(batch.Batch, row, batch.form, visit); err != nil || c.misfit != nil {
			return cmp.Or(c.misfit, err)
		}
	}
	return nil
}

// A prefilter tests the columns of --where as they are read, so that no other is built for a
// row that goes. It leaves to the chooser any batch with something to tell the user.
type prefilter struct {
	converter
	filter *where.Filter
	cells  []column.Cell
}

// newPrefilter returns nil unless each row of the files is tested by itself, on cells as they
// are read, and nothing else needs to see the rows that go.
func (l *List) newPrefilter() (*table.Prefilter, error) {
	needsEveryRow := l.config.Join != "" || l.config.GroupRows || l.flattens() || l.loopbackCells != nil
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
	s := &prefilter{filter: filter, cells: make([]column.Cell, firstReadCell+len(l.paths))}
	s.encoding = l.config.InputEncoding
	s.build(l.columns.tested...)
	return &table.Prefilter{Columns: places, Keeps: s.keeps}, err
}

// loadBatch fills the builders, and reports whether every cell was sound.
func (s *prefilter) loadBatch(columns []arrow.Array) bool {
	s.builders.reset()
	s.misfit = nil
	s.flaws = newFlaws(&listFile{}, func(string) {})
	for i, values := range columns {
		b := s.builders[i]
		path := b.side.paths[b.from-firstReadCell]
		if b.role == roleTested && len(path) == 0 && b.values.Load(values) {
			continue
		}
		for row := range values.Len() {
			s.cells[b.from] = column.Cell{Values: values, Row: row}.At(path)
			s.add(b, s.cells)
		}
	}
	return s.misfit == nil && len(s.flaws.counts) == 0
}

func (s *prefilter) keeps(columns []arrow.Array, rows int) []bool {
	if !s.loadBatch(columns) {
		return nil
	}
	kept := make([]bool, rows)
	var row int
	value := func(i int) any { return s.builders[i].values.Value(row) }
	for row = range kept {
		var err error
		kept[row], err = s.filter.Keeps(value)
		if err != nil {
			return nil
		}
	}
	return kept
}
