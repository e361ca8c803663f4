package prepare

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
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
			readErr = reader.sendFile(ctx, file, c.warn, batches)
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

func (s *side) sendFile(ctx context.Context, file *source, warn func(string), batches chan<- fileBatch) error {
	t, err := s.describe(ctx, file)
	if err != nil {
		return err
	}
	next := fileBatch{flaws: newFlaws(file, warn), form: t.Form}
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
	if err := t.Read(ctx, table.Pass{Batch: send, Flaw: next.flaws.addLine}); err != nil {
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
	for row := range batch.Len {
		c.row = batch.firstRow + int64(row)
		if err := reader.read(batch.Batch, row, batch.form, visit); err != nil || c.misfit != nil {
			return cmp.Or(c.misfit, err)
		}
	}
	return nil
}
