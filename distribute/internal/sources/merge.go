package sources

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A form is the layout and the leading columns of some shards.
type form struct {
	layout shardfile.Layout
	schema *arrow.Schema
	// places finds each of those columns by its name among all the sources'.
	places map[string]int
	// A sample may have several pictures, and the pictures more than one extension.
	hasGroups, hasSeveralFormats bool
	// isFiles says that its source is no dataset. Some of its columns may then be redundant.
	isFiles   bool
	redundant []string
}

// isOwn reports whether a leading column may differ among the pictures of a sample.
func (f *form) isOwn(place int) bool {
	name := f.schema.Field(place).Name
	if f.isFiles {
		return name == catalog.MemberColumn
	}
	return f.layout.GroupRows && !row.IsShared(name, place, f.schema.FieldIndices(row.PositionColumn)[0])
}

// merged is the columns of all the sources together.
type merged struct {
	forms []*form
	// outcome is what the new dataset's shards have after the key.
	outcome row.Choice
	// made are its last columns, which only the new picture can fill.
	made []row.Column
	// leading are the other columns, in order of appearance, and types their types.
	leading []string
	types   map[string]*column.Guess
	// free are those of them that * stands for.
	free map[string]bool
	// own are those that may differ among the pictures of a sample.
	own []string
}

// merge takes the columns that the options have a looker add.
func merge(shards []shard, c config.Config, looks []row.Column) *merged {
	m := &merged{types: map[string]*column.Guess{}, free: map[string]bool{}}
	for _, s := range shards {
		if !slices.Contains(m.forms, s.form) {
			m.forms = append(m.forms, s.form)
		}
	}
	for _, f := range m.forms {
		if c.ExtractEXIF && f.layout.EXIF {
			m.outcome.EXIF = true
		}
		m.outcome.ResponseDetails = m.outcome.ResponseDetails || f.layout.ResponseDetails
		m.outcome.Hash = cmp.Or(m.outcome.Hash, f.layout.Hash)
	}
	for _, f := range m.forms {
		for _, c := range shardfile.OutcomeColumns(f.layout) {
			// A layout has room for one hash, so any other is kept as a stage's column is.
			if c.Field == nil || c.Name == f.layout.Hash {
				m.addStage(c)
			}
		}
	}
	for _, look := range looks {
		m.addStage(look)
	}
	m.planGeometry(c)
	for _, f := range m.forms {
		f.places = map[string]int{}
		for i, field := range f.schema.Fields() {
			name := m.leadingName(f, field.Name)
			f.places[name] = i
			if f.isOwn(i) {
				m.own = append(m.own, name)
			}
			m.addLeading(name, field.Type, slices.Contains(f.redundant, name))
		}
	}
	return m
}

// planGeometry leaves out the sources' buckets if the pictures get other shapes. Their transform
// stays, as a worker goes on from it.
func (m *merged) planGeometry(c config.Config) {
	if c.ResizeMode != "no" && !c.DisableAllReencoding {
		m.outcome.Stages = slices.DeleteFunc(m.outcome.Stages, func(c row.Column) bool { return c.Name == row.BucketColumn })
	}
	if config.MakesBuckets(c) {
		m.made = append(m.made, row.Column{Name: row.BucketColumn, Type: row.String})
	}
	if c.SaveGeometry && !m.isOutcome(row.TransformColumn) {
		m.made = append(m.made, row.Column{Name: row.TransformColumn, Type: row.Floats})
	}
}

func (m *merged) addStage(c row.Column) {
	if !m.isOutcome(c.Name) {
		m.outcome.Stages = append(m.outcome.Stages, row.Column{Name: c.Name, Type: c.Type})
	}
}

func (m *merged) isOutcome(name string) bool {
	return slices.ContainsFunc(m.outcome.Columns(), func(c row.Column) bool { return c.Name == name })
}

// leadingName is what a form's leading column is called among all. A list's column
// must not pass for one that we made in another source. It is "" for the verified
// hash, which the outcome has too. Other sources keep their names, as a user knows
// their width by no other.
func (m *merged) leadingName(f *form, name string) string {
	if f.isFiles {
		return name
	}
	if name == f.layout.Hash {
		return ""
	}
	isPosition := name == row.PositionColumn || name == row.PositionsColumn
	if f.layout.GroupRows && isPosition {
		return export.Prefix + name // as a tar has them
	}
	if !m.isOutcome(name) && !strings.HasPrefix(name, export.Prefix) {
		return name
	}
	name = "list_" + name
	for f.schema.HasField(name) {
		name = "list_" + name
	}
	return name
}

func (m *merged) addLeading(name string, typ arrow.DataType, isRedundant bool) {
	if name == "" {
		return
	}
	if m.types[name] == nil {
		m.types[name] = &column.Guess{}
		m.leading = append(m.leading, name)
	}
	isOurs := name == row.KeyColumn || name == row.URLColumn || strings.HasPrefix(name, export.Prefix)
	if !isOurs && !isRedundant {
		m.free[name] = true
	}
	m.types[name].State(typ)
}

// table returns a Table with all that describes its columns.
func (m *merged) table() *export.Table {
	t := &export.Table{Carried: []string{export.ShardColumn, export.RowColumn}, Own: m.own}
	t.Export.StageColumns = row.FormatColumns(slices.Concat(m.outcome.Stages, m.made))
	fields := []arrow.Field{
		{Name: export.ShardColumn, Type: arrow.BinaryTypes.String},
		{Name: export.RowColumn, Type: arrow.PrimitiveTypes.Int32},
		{Name: export.DatasetColumn, Type: arrow.PrimitiveTypes.Int32},
		{Name: export.KeyColumn, Type: arrow.BinaryTypes.String},
		{Name: export.SampleColumn, Type: arrow.PrimitiveTypes.Int64},
		{Name: export.SimilarColumn, Type: arrow.PrimitiveTypes.Int64},
	}
	for _, c := range m.outcome.Columns() {
		if m.types[c.Name] != nil && len(m.forms) > 1 { // the rows of the others have what we made
			m.types[c.Name].State(coltype.Of(c.Type))
		}
	}
	for _, name := range m.leading {
		fields = append(fields, arrow.Field{Name: name, Type: m.types[name].Type()})
		if m.free[name] {
			t.Free = append(t.Free, name)
		}
	}
	t.Export.HasFiles = m.types[export.PlaceColumn] != nil
	if t.Export.HasFiles {
		t.Carried = append(t.Carried, export.PlaceColumn)
	}
	for _, c := range m.outcome.Columns() {
		t.Own = append(t.Own, c.Name)
		if m.types[c.Name] == nil {
			fields = append(fields, arrow.Field{Name: c.Name, Type: coltype.Of(c.Type)})
		}
		if c.Name != row.StatusColumn && c.Name != row.ErrorColumn {
			fields = append(fields, arrow.Field{Name: export.Prefix + c.Name, Type: coltype.Of(c.Type)})
			t.Carried = append(t.Carried, export.Prefix+c.Name)
		}
	}
	t.Schema = arrow.NewSchema(fields, nil)
	return t
}
