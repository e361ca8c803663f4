package row

// With --group_rows a sample is a run of rows with one key.
const (
	// PositionsColumn has the length of the list that a sample's URLs stood in.
	PositionsColumn = "positions"
	// PositionColumn has the place of a URL in that list, which is the N of KEY.N.jpg.
	PositionColumn = "position"
)

// IsShared reports whether a column is the sample's, and not each picture's own. It
// takes the column's place among all, and that of PositionColumn.
func IsShared(name string, place, placeOfPosition int) bool {
	return place < placeOfPosition || name == CaptionColumn || name == KeyColumn
}

// The JSON of such a sample has these fields after its columns.
const (
	// FirstRowField has the place of its first row in the shard.
	FirstRowField = "first_row"
	// PicturesField lists its rows.
	PicturesField = "pictures"
)
