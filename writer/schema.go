package writer

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// A table is the plan of a shard's metadata: the leading columns of the input,
// the key, the outcome columns and, in the parquet format, the picture.
type table struct {
	schema   *arrow.Schema
	leading  int // also the place of the key
	outcomes []row.Column
	// Places among the leading columns, or -1.
	caption, expectedHash, label, position int
	// savedHash is the place that the expected hash moves to under Layout.HashFollows, or -1.
	savedHash             int
	keysGiven, hasPicture bool
}

func newTable(input *arrow.Schema, l shardfile.Layout) (*table, error) {
	t := &table{leading: input.NumFields(), hasPicture: traits(l).InColumn, caption: -1, expectedHash: -1, label: -1, position: -1, savedHash: -1}
	if t.leading > 0 && input.Field(t.leading-1).Name == row.KeyColumn {
		t.keysGiven = true
		t.leading--
	}
	var fields []arrow.Field
	for i, field := range input.Fields()[:t.leading] {
		kind := coltype.InDataset(field.Type)
		if traits(l).NeedsLabels() && field.Name == l.LabelColumn {
			t.label = i
		}
		if field.Name == row.CaptionColumn {
			t.caption = i
		} else if l.Hash != "" && field.Name == l.Hash {
			t.expectedHash, kind = i, arrow.BinaryTypes.String
		}
		fields = append(fields, nullable(field.Name, kind))
	}
	fields = append(fields, nullable(row.KeyColumn, arrow.BinaryTypes.String))
	following := l
	if t.expectedHash >= 0 {
		following.Hash = "" // it leads
	}
	t.outcomes = shardfile.OutcomeColumns(following)
	for _, column := range t.outcomes {
		fields = append(fields, nullable(column.Name, coltype.Of(column.Type)))
	}
	if l.HashFollows && t.expectedHash >= 0 {
		t.moveHash(fields, l)
	}
	if t.hasPicture {
		fields = append(fields, nullable(l.EncodeFormat, arrow.BinaryTypes.Binary))
	}
	t.schema = arrow.NewSchema(fields, nil)
	if traits(l).NeedsLabels() && t.label < 0 {
		return nil, fmt.Errorf("the rows have no column %q to name the folders of --output_format imagefolder; check --label_col", l.LabelColumn)
	}
	for _, field := range fields {
		if len(t.schema.FieldIndices(field.Name)) > 1 {
			return nil, fmt.Errorf("the metadata would have two columns named %q; leave it out of --save_additional_columns", field.Name)
		}
	}
	if l.GroupRows {
		return t, t.findPosition()
	}
	return t, nil
}

// moveHash puts the expected hash where a computed one would be.
func (t *table) moveHash(fields []arrow.Field, l shardfile.Layout) {
	isHash := func(column row.Column) bool { return column.Name == l.Hash }
	t.savedHash = t.leading + slices.IndexFunc(shardfile.OutcomeColumns(l), isHash)
	moveRight(fields, t.expectedHash, t.savedHash)
	if t.label > t.expectedHash {
		t.label--
	}
}

func moveRight[T any](items []T, from, to int) {
	item := items[from]
	copy(items[from:], items[from+1:to+1])
	items[to] = item
}

// metadataColumns counts the columns other than the picture.
func (t *table) metadataColumns() int { return t.leading + 1 + len(t.outcomes) }

func nullable(name string, kind arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: kind, Nullable: true}
}

func sameTypes(a, b *arrow.Schema) bool {
	return slices.EqualFunc(a.Fields(), b.Fields(), func(a, b arrow.Field) bool {
		return arrow.TypeEqual(coltype.InDataset(a.Type), coltype.InDataset(b.Type))
	})
}
