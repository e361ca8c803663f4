package prepare

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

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
func (c *chooser) readSide(ctx context.Context, reader *cellReader, visit func([]column.Cell) error) error {
	batches := make(chan fileBatch, batchesAhead)
	var readErr error
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(batches)
		for _, file := range reader.sources {
			// The rows before a fault still count, so it must not end the context.
			readErr = c.sendFile(ctx, reader.side, file, batches)
			if readErr != nil {
				break
			}
		}
		return nil
	})
	group.Go(func() error {
		for batch := range batches {
			if err := c.readBatch(reader, batch, visit); err != nil {
				return err
			}
		}
		return readErr
	})
	return group.Wait()
}

func (c *chooser) sendFile(ctx context.Context, s *side, file *source, batches chan<- fileBatch) error {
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
		pass.Sieve = c.sieve
	}
	if err := t.Read(ctx, pass); err != nil {
		return file.blame(err)
	}
	return send(table.Batch{})
}

func (c *chooser) readBatch(reader *cellReader, batch fileBatch, visit func([]column.Cell) error) (err error) {
	c.flaws, c.form = batch.flaws, batch.form
	defer c.damaged(&err)
	if batch.Columns == nil {
		c.flaws.total()
	}
	c.sifted = batch.Kept != nil
	for row := range batch.Len {
		if c.sifted && !batch.Kept[row] {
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
