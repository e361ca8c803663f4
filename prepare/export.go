package prepare

import (
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/export"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// The sources of an export are read as a list of one file, so shards are filled
// across the borders of theirs.

const (
	// sourcePrefix names the columns that say where a sample came from. It also moves
	// aside a source's column whose name is taken, such as these in an earlier export.
	sourcePrefix        = "source_"
	sourceKeyColumn     = export.SourceKeyColumn
	sourceDatasetColumn = sourcePrefix + "dataset"
	// originFlag stands for a flag in the columns that none asked for.
	originFlag = "export"
)

func datasetsSource(rows *export.Table) *source {
	return &source{
		location: rows.Name, datasets: rows, hash: rows.Fingerprint,
		info: &storage.Info{Size: rows.Rows, ContentID: rows.Fingerprint},
	}
}

// unasked returns a column of the sources, whatever a joined table has.
func (l *List) unasked(name, from string) *listColumn {
	return l.take(&listColumn{name: name, wanted: table.Column{Name: from, Flag: originFlag}})
}

// carriedColumns are for the worker.
func (l *List) carriedColumns() (carried []*listColumn) {
	if l.datasets == nil {
		return nil
	}
	for _, name := range l.datasets.Carried {
		carried = append(carried, l.unasked(name, name))
	}
	return carried
}

// originColumns keep a sample's old key and, if there are several, its dataset.
func (l *List) originColumns() []*listColumn {
	if l.datasets == nil {
		return nil
	}
	origin := []*listColumn{l.unasked(sourceKeyColumn, row.KeyColumn)}
	if l.datasets.Datasets > 1 {
		origin = append(origin, l.unasked(sourceDatasetColumn, export.DatasetColumn))
	}
	return origin
}

// namesToSave returns the columns of the list itself that * may stand for.
func (l *List) namesToSave() []string {
	if l.datasets == nil {
		return l.header
	}
	return l.datasets.Free
}

// exportNames are those that an export takes for itself: for the origin, and for the
// columns that the sources' stages made.
func (l *List) exportNames() []string {
	if l.datasets == nil {
		return nil
	}
	names := []string{sourceKeyColumn, sourceDatasetColumn}
	columns, _ := row.ParseColumns(l.datasets.Export.StageColumns) // they were just spelled
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

// checkExportNames refuses a column that the user has given one of those names.
func (l *List) checkExportNames(additional []*listColumn) error {
	for _, column := range additional {
		if column.wanted.Flag != originFlag && slices.Contains(l.exportNames(), column.name) {
			return fmt.Errorf("--save_additional_columns cannot hold %q, which export always writes; leave it out, or rename it, as in '%[1]s as old_%[1]s'", column.name)
		}
	}
	return nil
}

// prefixFor returns what to put before a column's name while that is taken.
func (l *List) prefixFor(name string) string {
	ofTable := l.joined != nil && table.Has(l.joined.header, name)
	if l.datasets != nil && !ofTable && slices.Contains(l.datasets.Free, name) {
		return sourcePrefix
	}
	return "list_"
}

// countFiltered adds the rows that never reached the chooser to its counts.
func (f *fileSplit) countFiltered() {
	if f.list.datasets == nil {
		return
	}
	filtered := f.list.datasets.Dropped()
	for _, step := range filtered {
		f.listRows += step.Rows
	}
	f.dropped = append(filtered, f.dropped...)
}
