package writer

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
)

// Columns that the code looks for by name.
const (
	captionColumn  = "caption"
	urlColumn      = "url"
	keyColumn      = "key"
	statusColumn   = "status"
	exifColumn     = "exif"
	finalURLColumn = "final_url"
)

// An outcomeColumn is a metadata column that holds a field of Outcome.
type outcomeColumn struct {
	name string
	// field returns a *string, or an *int for an int32 column, an *int64 or a *Status.
	field func(*Outcome) any
}

// outcomeColumns lists the columns that follow the key, in order.
func outcomeColumns(l Layout, hashLeads bool) []outcomeColumn {
	columns := []outcomeColumn{
		{statusColumn, func(o *Outcome) any { return &o.Status }},
		{"error_message", func(o *Outcome) any { return &o.Error }},
		{"width", func(o *Outcome) any { return &o.Width }},
		{"height", func(o *Outcome) any { return &o.Height }},
		{"original_width", func(o *Outcome) any { return &o.OriginalWidth }},
		{"original_height", func(o *Outcome) any { return &o.OriginalHeight }},
	}
	if l.EXIF {
		columns = append(columns, outcomeColumn{exifColumn, func(o *Outcome) any { return &o.EXIF }})
	}
	if l.Hash != "" && !hashLeads {
		columns = append(columns, hashColumn(l))
	}
	if l.ResponseDetails {
		columns = append(columns,
			outcomeColumn{finalURLColumn, func(o *Outcome) any { return &o.FinalURL }},
			outcomeColumn{"http_status", func(o *Outcome) any { return &o.HTTPStatus }},
			outcomeColumn{"content_type", func(o *Outcome) any { return &o.ContentType }},
			outcomeColumn{"content_size", func(o *Outcome) any { return &o.Size }})
	}
	return columns
}

func hashColumn(l Layout) outcomeColumn {
	return outcomeColumn{l.Hash, func(o *Outcome) any { return &o.Hash }}
}

func (c outcomeColumn) dataType() arrow.DataType {
	switch c.field(&Outcome{}).(type) {
	case *int:
		return arrow.PrimitiveTypes.Int32
	case *int64:
		return arrow.PrimitiveTypes.Int64
	default:
		return arrow.BinaryTypes.String
	}
}

// A table is the plan of a shard's metadata: the leading columns of the input,
// the key, the outcome columns and, in the parquet format, the picture.
type table struct {
	schema   *arrow.Schema
	leading  int // also the place of the key
	outcomes []outcomeColumn
	// Places among the leading columns, or -1.
	caption, expectedHash int
	keysGiven, hasPicture bool
}

func newTable(input *arrow.Schema, l Layout) (*table, error) {
	t := &table{leading: input.NumFields(), hasPicture: l.Format == parquetFormat, caption: -1, expectedHash: -1}
	if t.leading > 0 && input.Field(t.leading-1).Name == keyColumn {
		t.keysGiven = true
		t.leading--
	}
	var fields []arrow.Field
	for i, field := range input.Fields()[:t.leading] {
		kind := storable(field.Type)
		if field.Name == captionColumn {
			t.caption = i
		} else if l.Hash != "" && field.Name == l.Hash {
			t.expectedHash, kind = i, arrow.BinaryTypes.String
		}
		fields = append(fields, nullable(field.Name, kind))
	}
	fields = append(fields, nullable(keyColumn, arrow.BinaryTypes.String))
	t.outcomes = outcomeColumns(l, t.expectedHash >= 0)
	for _, column := range t.outcomes {
		fields = append(fields, nullable(column.name, column.dataType()))
	}
	if t.hasPicture {
		fields = append(fields, nullable(l.EncodeFormat, arrow.BinaryTypes.Binary))
	}
	t.schema = arrow.NewSchema(fields, nil)
	for _, field := range fields {
		if len(t.schema.FieldIndices(field.Name)) > 1 {
			return nil, fmt.Errorf("the metadata would have two columns named %q; leave it out of --save_additional_columns", field.Name)
		}
	}
	return t, nil
}

// metadataColumns counts the columns other than the picture.
func (t *table) metadataColumns() int { return t.leading + 1 + len(t.outcomes) }

func nullable(name string, kind arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: kind, Nullable: true}
}

// storable returns the nearest type that comes back from a Parquet file as it
// went in. What Parquet has no type for becomes text.
func storable(kind arrow.DataType) arrow.DataType {
	switch kind := kind.(type) {
	case arrow.ExtensionType:
		return storable(kind.StorageType())
	case *arrow.DictionaryType:
		return storable(kind.ValueType)
	case *arrow.RunEndEncodedType:
		return storable(kind.Encoded())
	case *arrow.MapType:
		return arrow.MapOf(storable(kind.KeyType()), storable(kind.ItemType()))
	case arrow.ListLikeType:
		return arrow.ListOf(storable(kind.Elem()))
	case *arrow.StructType:
		if kind.NumFields() == 0 {
			return arrow.BinaryTypes.String
		}
		fields := make([]arrow.Field, kind.NumFields())
		for i, field := range kind.Fields() {
			fields[i] = nullable(field.Name, storable(field.Type))
		}
		return arrow.StructOf(fields...)
	case *arrow.TimestampType:
		stored := &arrow.TimestampType{Unit: max(kind.Unit, arrow.Millisecond)}
		if kind.TimeZone != "" {
			stored.TimeZone = "UTC"
		}
		return stored
	case *arrow.Time32Type:
		return arrow.FixedWidthTypes.Time32ms
	case *arrow.Date64Type:
		return arrow.FixedWidthTypes.Date32
	case *arrow.DurationType:
		return arrow.PrimitiveTypes.Int64
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.LargeStringType, *arrow.StringViewType, arrow.UnionType,
		*arrow.MonthIntervalType, *arrow.DayTimeIntervalType, *arrow.MonthDayNanoIntervalType:
		return arrow.BinaryTypes.String
	default:
		return kind
	}
}
