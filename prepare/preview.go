package prepare

import (
	"context"
	"errors"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

var errSampled = errors.New("the sample is large enough")

var errPipeFull = errors.New("no more of a pipe can be kept")

// preview shows a file's rows from the first on, until see returns errSampled. It leaves a
// pipe to be read again, so it may also end in table.ErrPaused or errPipeFull.
func (l *List) preview(ctx context.Context, file *listFile, see func([]column.Cell) error) error {
	t, err := l.describe(ctx, file)
	if err != nil {
		return err
	}
	every := 0
	if file.isStream() {
		every = 1 // so that a writer who pauses holds back no row
	}
	err = l.previewRows(ctx, t, every, see, func(table.Batch) error {
		if file.isFull() {
			return errPipeFull
		}
		return nil
	})
	if errors.Is(err, errSampled) {
		return nil
	}
	return file.annotate(err)
}

// previewRows shows a table's rows, and then each batch of them, until an error. every is as in table.Pass.
func (s *side) previewRows(ctx context.Context, t *table.Table, every int, see func([]column.Cell) error, after func(table.Batch) error) error {
	reader := s.newCellReader()
	return t.Read(ctx, table.Pass{Sample: true, Every: every, Batch: func(batch table.Batch) error {
		for row := range batch.Len {
			if err := reader.read(batch, row, t.Form, see); err != nil {
				return err
			}
		}
		return after(batch)
	}})
}

// previewColumn shows a column's cells, in as many batches as it takes for so many rows, and counts them.
func previewColumn(ctx context.Context, t *table.Table, place, least int, see func(row int, cell column.Cell)) (rows int, err error) {
	err = t.Read(ctx, table.Pass{Sample: true, Batch: func(batch table.Batch) error {
		for row := range batch.Len {
			see(rows, column.Cell{Values: batch.Columns[place], Row: row, Form: t.Form})
			rows++
		}
		if rows < least {
			return nil
		}
		return errSampled
	}})
	return rows, unlessSampled(err)
}

// unlessSampled drops the errors that only end a preview.
func unlessSampled(err error) error {
	if errors.Is(err, errSampled) || errors.Is(err, table.ErrPaused) {
		return nil
	}
	return err
}
