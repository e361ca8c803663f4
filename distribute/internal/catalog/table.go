package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// A tableFile is one whose rows each hold a picture.
type tableFile struct {
	place.File
	*table.Table
	names []string // of the columns that it was described with, after that of the pictures
	first int64    // the number of its first row, among those of all files
}

// listTables takes those of a folder that are in its best format, as the others are likely notes.
func (l *lister) listTables(ctx context.Context, names []string) (*Listing, error) {
	if l.config.ImageCol == "" {
		return nil, fmt.Errorf("%s is no picture or tar; if it has pictures in a column, name that with --image_col, and if it has their URLs, give it to download", l.folder.Location(names[0]))
	}
	best := table.Rank(slices.MaxFunc(names, func(a, b string) int { return table.Rank(a) - table.Rank(b) }))
	var files []*tableFile
	for _, name := range names {
		if table.Rank(name) == best || l.named != nil {
			files = append(files, &tableFile{File: place.File{Root: l.root, Name: name, Kind: place.Table}})
		} else {
			l.leaveOut(name)
		}
	}
	describers, failed := errgroup.WithContext(ctx)
	describers.SetLimit(readersAtOnce / 4) // Arrow's batches are read whole
	for _, file := range files {
		describers.Go(func() error { return l.blame(file.Name, l.describeTable(failed, file)) })
	}
	if err := describers.Wait(); err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f *tableFile) bool { return f.Empty })
	list := l.listTextTables
	if slices.ContainsFunc(files, func(f *tableFile) bool { return f.Form == column.Typed }) {
		list = l.listTypedTables
	}
	listing, err := list(ctx, files)
	if err != nil || listing.Rows == 0 {
		return listing, err
	}
	l.isSequential.Store(true)
	return listing, l.checkCells(ctx, files[0])
}

func (l *lister) describeTable(ctx context.Context, f *tableFile) error {
	file, err := l.folder.Open(ctx, f.Name)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	f.State, err = place.StateOf(file)
	if err != nil {
		return err
	}
	f.Table, f.names, err = l.describeAll(ctx, f.Name, place.TableOptions(l.config))
	if err != nil || f.Form != column.Typed || f.Exact {
		return err
	}
	f.Rows = 0
	return f.Read(ctx, table.Pass{Batch: func(batch table.Batch) error {
		f.Rows += int64(batch.Len)
		return nil
	}})
}

// describeAll describes a table with all its columns, after the one that options has. It
// returns their names. Where types are stated, it is left described by that one.
func (l *lister) describeAll(ctx context.Context, name string, options table.Options) (*table.Table, []string, error) {
	options.AllNames = true
	t, err := l.describe(ctx, name, options, nil)
	if err != nil {
		return nil, nil, err
	}
	first := table.Canonical(t.Names, options.Columns[0].Name)
	names := slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool { return name == first || name == "" })
	if t.Form == column.Typed || t.Empty {
		return t, names, nil
	}
	options.AllNames = false
	t, err = l.describe(ctx, name, options, names)
	return t, names, err
}

// describe describes a table by the columns of options, and some more.
func (l *lister) describe(ctx context.Context, name string, options table.Options, more []string) (*table.Table, error) {
	for _, name := range more {
		options.Columns = append(options.Columns, table.Column{Name: name, Flag: "the column"})
	}
	return table.Describe(ctx, table.FileIn{Folder: l.folder, Path: name}, options)
}

// eachRecord visits the first cell of each row of a text table, and its others by their names.
func (l *lister) eachRecord(ctx context.Context, name string, t *table.Table, names []string, visit func(column.Cell, record) error) error {
	var ours []string
	for _, name := range names {
		ours = append(ours, columnName(name))
	}
	var once sync.Once
	var r record
	marks := make([]column.Marks, len(names))
	err := t.Read(ctx, table.Pass{
		Flaw: func(line int, what string) {
			once.Do(func() { l.notify(fmt.Sprintf("%s: line %d: %s", l.folder.Location(name), line, what)) })
		},
		Batch: func(batch table.Batch) error {
			for at := range batch.Len {
				r = r[:0]
				for i, values := range batch.Columns[1:] {
					r = r.withCell(ours[i], column.Cell{Values: values, Row: at}, t.Form)
					if t.DoubtfulMarks {
						marks[i].See(column.Cell{Values: values, Row: at, Form: t.Form})
					}
				}
				if err := visit(column.Cell{Values: batch.Columns[0], Row: at, Form: t.Form}, r); err != nil {
					return err
				}
			}
			return nil
		},
	})
	for i := range marks {
		if doubtful := marks[i].Doubtful(); doubtful != "" {
			err = cmp.Or(err, table.DoubtfulNumber(names[i], doubtful))
		}
	}
	return err
}

// numberKey names a row whose table has no key for it.
func numberKey(number int64) string { return fmt.Sprintf("%09d", number) }

func (l *lister) listTextTables(ctx context.Context, files []*tableFile) (*Listing, error) {
	out := l.newRecords()
	var rows int64
	for _, f := range files {
		f.Rows = 0
		err := l.eachRecord(ctx, f.Name, f.Table, f.names, func(_ column.Cell, r record) error {
			own := record(nil).withPlace(place.Place{File: f.File, At: f.Rows})
			if len(r.text(row.KeyColumn)) == 0 {
				own = own.withText(row.KeyColumn, numberKey(rows))
			}
			f.Rows++
			rows++
			return out.add(append(own, r...))
		})
		if err != nil {
			return nil, l.blame(f.Name, err)
		}
	}
	return l.listingOf(out)
}

// checkCells looks at a table's first pictures, for their format, and refuses a column that has none.
func (l *lister) checkCells(ctx context.Context, f *tableFile) error {
	const enough = 16
	if f.Form == column.Typed && arrow.IsListLike(f.Types[0].ID()) {
		return fmt.Errorf("%s: --image_col %q holds lists, and export takes one picture from a cell; give each a row of its own", l.folder.Location(f.Name), l.config.ImageCol)
	}
	var places []place.Place
	for at := range min(f.Rows, enough) {
		places = append(places, place.Place{File: f.File, At: at})
	}
	defer l.Pictures.Close() // or a page of pictures would be held to the end
	var example []byte
	err := l.Pictures.Read(ctx, places, func(_ int, picture place.Content) error {
		l.noteFormat(imaging.Measure(picture.Bytes, false).Extension)
		if example == nil && utf8.Valid(picture.Bytes) {
			example = picture.Bytes
		}
		return nil
	})
	if len(l.formats) == 0 && example != nil {
		err = cmp.Or(err, fmt.Errorf("%s: --image_col %q holds no pictures, but text such as %.60q; for URLs use download, and for paths export the pictures' folder with --join",
			l.folder.Location(f.Name), l.config.ImageCol, example))
	}
	return err
}
