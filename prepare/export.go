package prepare

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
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

func datasetsFile(rows *export.Table) *listFile {
	return &listFile{
		location: rows.Name, datasets: rows, hash: rows.Fingerprint,
		info: &storage.Info{Size: rows.Rows, ContentID: rows.Fingerprint},
	}
}

// exportColumn returns a column of the sources, whatever a joined table has.
func (l *List) exportColumn(name, from string) *listColumn {
	return l.take(&listColumn{name: name, wanted: table.Column{Name: from, Flag: originFlag}})
}

// carriedColumns are for the worker.
func (l *List) carriedColumns() (carried []*listColumn) {
	if l.datasets == nil {
		return nil
	}
	for _, name := range l.datasets.Carried {
		carried = append(carried, l.exportColumn(name, name))
	}
	return carried
}

// originColumns keep a sample's old key and, if there are several, its dataset, and the
// positions of grouped rows.
func (l *List) originColumns() []*listColumn {
	if l.datasets == nil {
		return nil
	}
	origin := []*listColumn{l.exportColumn(sourceKeyColumn, row.KeyColumn)}
	if l.datasets.Datasets > 1 {
		origin = append(origin, l.exportColumn(sourceDatasetColumn, export.DatasetColumn))
	}
	origin = slices.DeleteFunc(origin, func(c *listColumn) bool { return l.keepsOrigin(c.name) })
	if l.config.GroupRows {
		origin = append(origin, l.exportColumn(row.PositionsColumn, export.PositionsColumn), l.exportColumn(row.PositionColumn, export.PositionColumn))
	}
	return origin
}

// keepsOrigin reports whether the user has asked for such a column as an earlier export wrote it.
func (l *List) keepsOrigin(name string) bool {
	isOrigin := name == sourceKeyColumn || name == sourceDatasetColumn
	return isOrigin && slices.Contains(l.config.SaveAdditionalColumns, name)
}

// keptKeyColumn names the column of keys that a sample takes with it, or is "".
func (l *List) keptKeyColumn() string {
	if l.datasets == nil || l.isFirstEdition() {
		return ""
	}
	return export.KeyColumn
}

// keepsKeys reports whether samples are named by the keys of their sources.
func (l *List) keepsKeys() bool {
	key := l.columns.saved[len(l.columns.saved)-1]
	isOwn := key.side == &l.side && table.Has([]string{export.KeyColumn, row.KeyColumn}, key.wanted.Name)
	return l.keptKeyColumn() != "" && isOwn
}

// keptKey returns a source's key as it is, unless the shard has it already, as a key from
// --key_col may recur. It then ends in a hash of the row's place in the source, and not in
// the computed key, with which it might be the name of another of the source's samples.
func (m *shardMaker) keptKey(given string) string {
	key := given
	if m.keys.Has(given) {
		var place []byte
		for _, carried := range m.columns[:2] { // export.ShardColumn and export.RowColumn
			place = carried.Pack(place, m.waiting)
		}
		key += "-" + hashText(xxh3.Hash(place))
		m.flaw(flawKey, "the key %.40q %s, so the sample is named %s", given, row.KeyClash, key)
	}
	key, _ = m.keys.Keep(key, m.rows)
	return key
}

// exportNames are those that an export takes for itself: for the origin, and for the
// columns that the sources' stages made.
func (l *List) exportNames() []string {
	if l.datasets == nil {
		return nil
	}
	names := []string{sourceKeyColumn, sourceDatasetColumn}
	if l.config.GroupRows {
		names = append(names, row.PositionsColumn, row.PositionColumn)
	}
	columns, _ := row.ParseColumns(l.datasets.Export.StageColumns) // they were just formatted
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

// checkExportNames refuses a column that the user has given one of those names.
func (l *List) checkExportNames(additional []*listColumn) error {
	names := l.exportNames()
	for _, column := range additional {
		if column.wanted.Flag != originFlag && slices.Contains(names, column.name) && !l.keepsOrigin(column.name) {
			return fmt.Errorf("--save_additional_columns cannot hold %q, which export always writes; leave it out, or rename it, as in '%[1]s as old_%[1]s'", column.name)
		}
	}
	return nil
}
