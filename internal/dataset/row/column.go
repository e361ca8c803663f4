package row

import (
	"fmt"
	"slices"
	"strings"
)

// The names of the columns that code looks for.
const (
	CaptionColumn        = "caption"
	URLColumn            = "url"
	KeyColumn            = "key"
	StatusColumn         = "status"
	ErrorColumn          = "error_message"
	OriginalHeightColumn = "original_height"
	EXIFColumn           = "exif"
	FinalURLColumn       = "final_url"
	PHashColumn          = "phash"
	PDQColumn            = "pdq"
	PDQQualityColumn     = "pdq_quality"
	BucketColumn         = "bucket"
	TransformColumn      = "transform"
	SharpnessColumn      = "sharpness"
	ContrastColumn       = "contrast"
	ColorfulnessColumn   = "colorfulness"
)

// Measures lists the columns that --measure can add.
func Measures() []string { return []string{SharpnessColumn, ContrastColumn, ColorfulnessColumn} }

// Hashes lists the algorithms that a hash column can be named after.
func Hashes() []string { return []string{"sha256", "md5", "sha512"} }

// A dataset that was made with --fallback_url_col has both of these columns. ServedByColumn
// holds the name of the column, URLColumn or FallbackURLColumn, that the row's outcome is of.
const (
	FallbackURLColumn = "fallback_url"
	ServedByColumn    = "served_by"
)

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

// A Type is that of a column's values. It is named as in Go.
type Type string

// The types. Int32 is for Outcome's own fields only.
const (
	String  Type = "string"
	Int32   Type = "int32"
	Int64   Type = "int64"
	Float64 Type = "float64"
	Floats  Type = "[]float64"
)

// StageTypes lists the types that a stage's column can have.
func StageTypes() []Type { return []Type{String, Int64, Float64, Floats} }

// TypeOf returns the type of a stage's value, or "" if no column can hold it.
func TypeOf(value any) Type {
	switch value.(type) {
	case string:
		return String
	case int64:
		return Int64
	case float64:
		return Float64
	case []float64:
		return Floats
	}
	return ""
}

// A Column is one that follows the key in the metadata, and is part of an Outcome.
type Column struct {
	Name string
	Type Type
	// Field returns a pointer to the field that holds the value: a *Status, a
	// *string, an *int or an *int64. It is nil for a stage's column, whose value
	// is in Outcome.Columns.
	Field func(*Outcome) any
}

// Value returns the column's value in an outcome as a string, an int, a float64 or
// a []any of those, or nil for a null.
func (c Column) Value(o *Outcome) any {
	if c.Field == nil {
		return plainValue(o.Columns[c.Name])
	}
	var value any
	switch field := c.Field(o).(type) {
	case *Status:
		value = field.String()
	case *string:
		value = *field
	case *int:
		value = *field
	case *int64:
		value = int(*field)
	}
	if value == "" || value == 0 {
		return nil
	}
	return value
}

func plainValue(value any) any {
	switch value := value.(type) {
	case int64:
		return int(value)
	case []float64:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = item
		}
		return items
	}
	return value
}

// Set undoes Value, for a value of the column's type. A list is a []float64.
func (c Column) Set(o *Outcome, value any) {
	if value == nil {
		return
	}
	text, _ := value.(string)
	number, isNumber := value.(int)
	if isNumber {
		value = int64(number)
	}
	if c.Field == nil {
		o.Set(c.Name, value)
		return
	}
	switch field := c.Field(o).(type) {
	case *Status:
		*field = ParseStatus(text)
	case *string:
		*field = text
	case *int:
		*field = number
	case *int64:
		*field = int64(number)
	}
}

// A Choice says which of the optional columns a shard has.
type Choice struct {
	EXIF            bool
	Hash            string // the algorithm, or ""
	ResponseDetails bool
	Stages          []Column
}

// Columns lists the columns that follow the key, in order.
func (c Choice) Columns() []Column {
	columns := []Column{
		{StatusColumn, String, func(o *Outcome) any { return &o.Status }},
		{ErrorColumn, String, func(o *Outcome) any { return &o.Error }},
		{"width", Int32, func(o *Outcome) any { return &o.Width }},
		{"height", Int32, func(o *Outcome) any { return &o.Height }},
		{"original_width", Int32, func(o *Outcome) any { return &o.OriginalWidth }},
		{OriginalHeightColumn, Int32, func(o *Outcome) any { return &o.OriginalHeight }},
	}
	if c.EXIF {
		columns = append(columns, Column{EXIFColumn, String, func(o *Outcome) any { return &o.EXIF }})
	}
	if c.Hash != "" {
		columns = append(columns, Column{c.Hash, String, func(o *Outcome) any { return &o.Hash }})
	}
	if c.ResponseDetails {
		columns = append(columns,
			Column{FinalURLColumn, String, func(o *Outcome) any { return &o.FinalURL }},
			Column{"http_status", Int32, func(o *Outcome) any { return &o.HTTPStatus }},
			Column{"content_type", String, func(o *Outcome) any { return &o.ContentType }},
			Column{"content_size", Int64, func(o *Outcome) any { return &o.Size }})
	}
	return append(columns, c.Stages...)
}

// ReservedNames lists the names that a column taken from a list cannot have.
func ReservedNames(responseDetails bool) []string {
	names := append(Hashes(), CaptionColumn, URLColumn, KeyColumn)
	for _, column := range (Choice{EXIF: true, ResponseDetails: responseDetails}).Columns() {
		names = append(names, column.Name)
	}
	return names
}

// FormatColumns writes stages' columns as a stats file does: "phash:string,faces:int64".
func FormatColumns(columns []Column) string {
	var parts []string
	for _, column := range columns {
		parts = append(parts, column.Name+":"+string(column.Type))
	}
	return strings.Join(parts, ",")
}

// ParseColumns undoes FormatColumns.
func ParseColumns(text string) ([]Column, error) {
	if text == "" {
		return nil, nil
	}
	var columns []Column
	for part := range strings.SplitSeq(text, ",") {
		name, kind, _ := strings.Cut(part, ":")
		if name == "" || !slices.Contains(StageTypes(), Type(kind)) {
			return nil, fmt.Errorf("the stage column %q is not NAME:string, NAME:int64, NAME:float64 or NAME:[]float64", part)
		}
		columns = append(columns, Column{Name: name, Type: Type(kind)})
	}
	return columns, nil
}
