package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

var errSeen = errors.New("enough is seen")

// Glance takes a short look at the first location of a list that could not be downloaded.
// It reports whether that holds pictures itself and, if it is a table, in which column.
func Glance(ctx context.Context, c config.Config) (imageCol string, holdsPictures bool) {
	const enough, patience = 100, 3 * time.Second
	if len(c.URLList) == 0 || storage.IsStream(c.URLList[0]) {
		return "", false
	}
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	c.IncrementalMode = ""
	l := &lister{Catalog: New(ctx, c, storage.NewHub(nil, nil), nil)}
	var err error
	l.selection, err = l.selectFiles(ctx, 0, 1)
	if err != nil {
		return "", false
	}
	var files, pictures int
	var firstTable string
	_ = l.walk(ctx, func(dir *directory) error { // what was seen before an error counts
		for _, name := range dir.selected {
			files++
			if isPicture(name) || archiveOf(name) != nil {
				pictures++
			} else if firstTable == "" && isTable(name) && !isNote(name) {
				firstTable = name
			}
		}
		if files >= enough {
			return errSeen
		}
		return nil
	})
	if pictures > 0 || firstTable == "" {
		return "", pictures > files/4 // and not just one beside many lists
	}
	imageCol = l.findImageCol(ctx, firstTable)
	return imageCol, imageCol != ""
}

// findImageCol goes by a table's first row.
func (l *lister) findImageCol(ctx context.Context, name string) (found string) {
	options := place.TableOptions(l.config)
	options.Whole = false
	options.Columns[0].Name = "\x00" // which no table has, so that its error lists them
	_, err := l.describe(ctx, name, options, nil)
	names, _ := table.LacksColumn(err)
	if len(names) == 0 {
		return ""
	}
	options.Columns = nil
	t, err := l.describe(ctx, name, options, names)
	if err != nil {
		return ""
	}
	_ = t.Read(ctx, table.Pass{Batch: func(batch table.Batch) error { // the caller has an error to report already
		for i, values := range batch.Columns {
			if batch.Len > 0 && imaging.Measure(place.ContentOf(column.Cell{Values: values, Form: t.Form}).Bytes, false).OriginalWidth > 0 {
				found = names[i]
			}
		}
		return errSeen
	}})
	return found
}
