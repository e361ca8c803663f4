package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// All shards have the same columns and types. Those are taken from the list's start or,
// if it is scanned, from all of it. What they cannot hold stops the run.

// cheapScanBytes take some seconds to scan, and hours to download.
const cheapScanBytes = 1 << 30

// settleScan decides whether the list is scanned, and makes that possible.
func (l *List) settleScan(ctx context.Context) error {
	switch {
	case l.config.ScanList:
		l.scans = true
	case l.opts.Begun != nil:
		l.scans = l.opts.Begun.Scanned
	case l.opts.ScanIfCheap:
		l.scans = l.isCheapToScan(ctx)
	}
	for _, file := range l.allFiles() {
		if file.pipe == nil || !l.scans {
			continue
		}
		if _, err := file.pipe.openAt(ctx); err != nil { // which keeps a copy
			return file.annotate(err)
		}
	}
	return nil
}

func (l *List) isCheapToScan(ctx context.Context) bool {
	const footerBytes = 1 << 20
	if l.config.MaxRows > 0 && !chooses(l.config) {
		return false
	}
	left := int64(cheapScanBytes)
	for _, file := range l.allFiles() {
		if file.pipe != nil || !storage.IsLocal(file.location) {
			return false
		}
		info, _ := file.stat(ctx) // describing the file reports a fault
		if table.FormatOf(file.location) == "parquet" {
			info.Size = min(info.Size, footerBytes)
		}
		left -= info.Size
		if left < 0 {
			return false
		}
	}
	return true
}

// deciding returns the files that decide the columns and their types.
func (s *side) deciding() []*listFile {
	if s.reading.Whole {
		return s.files
	}
	return s.first()
}

// savesAll reports whether * stands for the columns of all files.
func (l *List) savesAll() bool {
	return slices.Contains(l.config.SaveAdditionalColumns, "*") && l.datasets == nil && !l.isFirstEdition()
}

// addLaterNames adds to the header what the files after its own have besides, since * stands for those too.
func (s *side) addLaterNames(ctx context.Context, own *listFile, known table.Column) error {
	left := typeSampleBytes - own.Size()
	for _, file := range s.deciding() {
		// The names of JSON are found only by reading it.
		isCostly := own.table.Form == column.JSON && left < 0 && !s.reading.Whole
		if file == own || isCostly {
			continue
		}
		if _, err := s.describeBy(ctx, file, known); err != nil {
			return err
		}
		left -= file.Size()
		s.header = slices.Concat(s.header, slices.DeleteFunc(slices.Clone(file.table.Names), s.index.Has))
		file.table = nil // it was described for one column
		s.index = table.NewIndex(s.header)
	}
	s.reading.Known = &s.index
	return nil
}

// A misfit is a value that its column's type cannot hold.
type misfit struct {
	column *listColumn
	row    int64 // within its file, from 1
	text   string
	// hasNoWider says that no type of number holds both it and the others.
	hasNoWider bool
}

func (m *misfit) Error() string {
	typ := strings.NewReplacer(", nullable", "", "item: ", "", "utf8", "string").Replace(fmt.Sprint(m.column.typ))
	return fmt.Sprintf("row %d: %.80q does not fit the column %q, which is %.200s by the rows before", m.row, m.text, m.column.wanted.Name, typ)
}

// wayToWiden returns nil for an error that no wider columns would avoid.
func (l *List) wayToWiden(err error) *hint.FlagError {
	m, isMisfit := errors.AsType[*misfit](err)
	_, isNew := errors.AsType[*table.NewColumnError](err)
	problem := err.Error() + "; the shards so far are kept, so you may mend that and run the command again. To start over "
	canScan := !l.scans && l.datasets == nil
	switch {
	case isMisfit && !canScan, isMisfit && m.hasNoWider:
		return &hint.FlagError{Problem: problem + "with the column as text", Name: "save_additional_columns", Value: l.savingAsText(m.column), StartsOver: true}
	case isMisfit, isNew && canScan:
		return &hint.FlagError{Problem: problem + "with columns that hold all of the list", Name: "scan_list", StartsOver: true}
	}
	return nil
}

// savingAsText formats --save_additional_columns with one of them as a string.
func (l *List) savingAsText(c *listColumn) string {
	given := slices.Clone(l.config.SaveAdditionalColumns)
	name := c.wanted.Name
	if len(l.joined) > 0 {
		name = c.side.title + "." + name
	}
	at := slices.IndexFunc(given, func(entry string) bool {
		source, _, _ := strings.Cut(entry, " as ")
		return table.Has([]string{name, c.wanted.Name}, source)
	})
	if at < 0 && c.role == roleAdditional && c.name != name {
		name += " as " + c.name
	}
	if at < 0 {
		at = len(given)
		given = append(given, name)
	}
	given[at] += ":string"
	text, _ := json.Marshal(given) // strings cannot fail
	return string(text)
}
