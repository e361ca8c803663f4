package table

import "github.com/apache/arrow/go/v17/parquet/pqarrow"

// exampleOf returns the least value of a column in the first row group, if the footer has it.
func exampleOf(reader *pqarrow.FileReader, place int) string {
	groups, field := reader.ParquetReader().MetaData().RowGroups, reader.Manifest.Fields[place]
	if len(groups) == 0 || !field.IsLeaf() || field.ColIndex >= len(groups[0].Columns) {
		return ""
	}
	chunk := groups[0].Columns[field.ColIndex].MetaData
	if chunk == nil || chunk.Statistics == nil {
		return ""
	}
	return string(chunk.Statistics.MinValue)
}
