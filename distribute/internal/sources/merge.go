package sources

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A form is the layout and the leading columns of some shards.
type form struct {
	layout shardfile.Layout
	schema *arrow.Schema
	// places finds each of those columns by its name among all the sources'.
	places map[string]int
	// files is set if it is that of a source which is no dataset.
	files *catalog.Source
}

// hasSeveralFormats reports whether its pictures may have more than one extension.
func (f *form) hasSeveralFormats() bool {
	if f.files != nil {
		return !slices.Equal(f.files.Formats, []string{f.layout.EncodeFormat})
	}
	return f.layout.KeepExtension && !shardfile.FormatOf(f.layout.Format).OneName
}

// forms keeps one of each form, since most shards are alike.
type forms struct {
	mu  sync.Mutex
	all []*form
}

func (f *forms) of(stored *writer.Stored) *form {
	layout := stored.Layout
	layout.RowsPerShard = 0
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, known := range f.all {
		if known.layout == layout && known.schema.Equal(stored.Schema) {
			return known
		}
	}
	f.all = append(f.all, &form{layout: layout, schema: stored.Schema, places: map[string]int{}})
	return f.all[len(f.all)-1]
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
	// needless are those of them that * does not stand for.
	needless map[string]bool
	// own are those that may differ among the pictures of a sample.
	own []string
}

// merge takes the columns that the options have a looker add.
func merge(shards []shard, c config.Config, looks []row.Column) *merged {
	m := &merged{types: map[string]*column.Guess{}, needless: map[string]bool{}}
	for _, s := range shards {
		if !slices.Contains(m.forms, s.form) {
			m.forms = append(m.forms, s.form)
		}
	}
	for _, f := range m.forms {
		m.outcome.EXIF = m.outcome.EXIF || f.layout.EXIF && c.ExtractEXIF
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
		for i, field := range f.schema.Fields() {
			name := m.leadingName(f, field.Name)
			f.places[name] = i
			if f.isOwn(i) {
				m.own = append(m.own, name)
			}
			m.addLeading(name, field.Type, f.files != nil && slices.Contains(f.files.Repeating, name))
		}
	}
	return m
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
	if f.files != nil {
		return name
	}
	if name == f.layout.Hash {
		return ""
	}
	if f.layout.GroupRows && (name == row.PositionColumn || name == row.PositionsColumn) {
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

func (m *merged) addLeading(name string, typ arrow.DataType, repeats bool) {
	if name == "" {
		return
	}
	if m.types[name] == nil {
		m.types[name] = &column.Guess{}
		m.leading = append(m.leading, name)
		m.needless[name] = true
	}
	isOurs := name == row.KeyColumn || name == row.URLColumn || strings.HasPrefix(name, export.Prefix)
	m.needless[name] = isOurs || (m.needless[name] && repeats)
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
		if !m.needless[name] {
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

// settle sets the options that follow from the sources. manifest.Adjust lists the same.
func (m *merged) settle(c config.Config, isFirstEdition bool) (_ config.Config, err error) {
	if c.ImageCol != "" && m.types[export.PlaceColumn] == nil {
		return c, errors.New("--image_col is for tables and tars, and every source is a dataset; leave it out")
	}
	c.GroupRows, err = m.groups(c.GroupRows)
	if err != nil {
		return c, err
	}
	c.MetadataOptions = config.MetadataOptions{
		ExtractEXIF: m.outcome.EXIF, ComputeHash: cmp.Or(m.outcome.Hash, "None"), SaveResponseDetails: m.outcome.ResponseDetails,
		PerceptualHash: c.PerceptualHash, Measure: c.Measure, SaveGeometry: c.SaveGeometry || m.isOutcome(row.TransformColumn),
	}
	if c.CaptionCol == "" && m.types[row.CaptionColumn] != nil {
		c.CaptionCol = row.CaptionColumn
		if c.Join != "" && !isFirstEdition {
			c.CaptionCol = "list." + row.CaptionColumn // the table may have one too
		}
	}
	if !c.DisableAllReencoding {
		return c, nil
	}
	c.EncodeFormat = m.forms[0].layout.EncodeFormat
	severalNames := false
	for _, f := range m.forms {
		c.KeepExtension = c.KeepExtension || f.layout.KeepExtension || f.layout.EncodeFormat != c.EncodeFormat
		severalNames = severalNames || f.hasSeveralFormats() || f.layout.EncodeFormat != c.EncodeFormat
	}
	if severalNames && shardfile.FormatOf(c.OutputFormat).OneName {
		return c, fmt.Errorf("the sources' pictures may be of several formats, and --output_format %s saves all under one name; give --encode_format %s --skip_reencode to convert those that differ",
			c.OutputFormat, c.EncodeFormat)
	}
	return c.WithDependentDefaults(func(name string) bool { return name != "encode_quality" }), nil
}
