package row

// A dataset that was made with --fallback_url_col has both of these columns. ServedByColumn
// holds the name of the column, URLColumn or FallbackURLColumn, that the row's outcome is of.
const (
	FallbackURLColumn = "fallback_url"
	ServedByColumn    = "served_by"
)
