package prepare

import (
	"context"
	"errors"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// savedAs returns the column that has a role, or nil.
func (l *List) savedAs(role role) *listColumn {
	at := slices.IndexFunc(l.columns.saved, func(c *listColumn) bool { return c.role == role })
	if at < 0 {
		return nil
	}
	return l.columns.saved[at]
}

// urlCells returns the places, among a row's cells, of its URL and then of any fallback.
func (l *List) urlCells() (places []int) {
	for _, c := range l.columns.saved {
		if c.role == roleURL {
			places = append(places, c.from)
		}
	}
	return places
}

// isStream reports whether what is previewed of the file must be kept in memory.
func (s *source) isStream() bool { return s.pipe != nil && s.pipe.spool == nil }

// preview shows a file's rows from the first on, until see returns errSampled. It leaves a
// pipe to be read again, so it may also end in table.ErrPaused or errPipeFull.
func (l *List) preview(ctx context.Context, file *source, see func([]column.Cell) error) error {
	t, err := l.describe(ctx, file)
	if err != nil {
		return err
	}
	reader := l.newCellReader()
	pass := table.Pass{Sample: true, Batch: func(batch table.Batch) error {
		for row := range batch.Len {
			if err := reader.read(batch, row, t.Form, see); err != nil {
				return err
			}
		}
		if file.isStream() && len(file.pipe.kept) > 2*typeSampleBytes {
			return errPipeFull
		}
		return nil
	}}
	if file.isStream() {
		pass.Every = 1 // so that a writer who pauses holds back no row
	}
	err = t.Read(ctx, pass)
	if errors.Is(err, errSampled) {
		return nil
	}
	return file.blame(err)
}
