package loaders

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// A recipe is how the datasets library is to read a dataset.
type recipe struct {
	// suffixes follow the names of shards, to give the patterns of the files to read.
	suffixes []string
	// patterns are further ones, that name no shard.
	patterns []string
	// parameters go to the library's builder, as YAML.
	parameters []string
	// features is empty where the library must infer them.
	features []feature
	// gives tells the reader what a sample is.
	gives string
}

// A feature is a column, with its type in YAML.
type feature struct{ name, kind string }

const (
	imageKind     = "dtype: image"
	successesOnly = `filters: [["status", "==", "success"]]`
)

// recipes has one for each format that keeps rows.
var recipes = map[string]func(*inventory) recipe{
	"webdataset": (*inventory).tarRecipe,
	"parquet": func(inv *inventory) recipe {
		return inv.tableRecipe(inv.extensions(), "the picture and the metadata of each successful row")
	},
	"tfrecord": (*inventory).metadataRecipe,
	"files":    (*inventory).folderRecipe,
	"imagefolder": func(inv *inventory) recipe {
		const gives = "the pictures and their classes; their metadata is in the Parquet files"
		return recipe{patterns: prefixed("images/*/*.", inv.extensions()), parameters: []string{"drop_labels: false"}, gives: gives}
	},
}

func (inv *inventory) recipe() recipe {
	if recipeFor, known := recipes[inv.groups[0].layout.Format]; known {
		return recipeFor(inv)
	}
	return inv.metadataRecipe()
}

func (inv *inventory) folderRecipe() recipe {
	r := recipe{suffixes: prefixed("/*.", inv.extensions()), parameters: []string{"drop_labels: true"}}
	r.gives = "the pictures; their metadata is in the Parquet files"
	// The library would pass over the pictures of a shard that lacks the file.
	if !slices.ContainsFunc(inv.shards, func(s shard) bool { return !s.captionsFile }) {
		r.suffixes = append(r.suffixes, shardfile.CaptionsSuffix)
		r.gives = "each picture as `image` and its caption as `text`; the other metadata is in the Parquet files"
	}
	return r
}

func (inv *inventory) metadataRecipe() recipe {
	return inv.tableRecipe(nil, "the metadata of each successful row; the library cannot read the pictures in TFRecord files")
}

func prefixed(prefix string, extensions []string) (patterns []string) {
	for _, extension := range extensions {
		patterns = append(patterns, prefix+extension)
	}
	return patterns
}

// extensions lists those that the pictures can have.
func (inv *inventory) extensions() []string {
	var all []string
	for _, g := range inv.groups {
		possible := []string{g.layout.EncodeFormat}
		if g.layout.KeepExtension && !shardfile.FormatOf(g.layout.Format).OneName {
			possible = append(possible, row.DecodedExtensions...)
		}
		for _, extension := range possible {
			if !slices.Contains(all, extension) {
				all = append(all, extension)
			}
		}
	}
	return all
}

func (inv *inventory) tarRecipe() recipe {
	r := recipe{suffixes: []string{".tar"}, gives: "the members of each sample: the picture, `json` and any caption"}
	var columns []arrow.Field
	for _, g := range inv.groups {
		columns = mergeColumns(columns, g.fieldsOfJSON())
	}
	if len(columns) == 0 {
		return r
	}
	if inv.groups[0].layout.GroupRows {
		r.gives = "the members of each sample: the pictures by their positions, None for a gap, `json` and any caption"
	}
	r.features = append(pictureFeatures(inv.pictureMembers()), feature{"json", kindOf(arrow.StructOf(columns...), 1)})
	if place(columns, row.CaptionColumn) >= 0 {
		r.features = append(r.features, feature{"txt", kindOf(text, 1)})
	}
	r.features = append(r.features, feature{"__key__", kindOf(text, 1)}, feature{"__url__", kindOf(text, 1)})
	return r
}

// pictureMembers lists what can follow the key in the name of a picture.
func (inv *inventory) pictureMembers() (members []string) {
	extensions := inv.extensions()
	if !inv.groups[0].layout.GroupRows {
		return extensions
	}
	var positions int32
	for _, s := range inv.shards {
		positions = max(positions, s.positions)
	}
	for position := range positions {
		members = append(members, prefixed(fmt.Sprint(position, "."), extensions)...)
	}
	return members
}

// fieldsOfJSON lists those of KEY.json.
func (g *group) fieldsOfJSON() []arrow.Field {
	columns := columnsInJSON(g.columns)
	if !g.layout.GroupRows || columns == nil {
		return columns
	}
	var shared, own []arrow.Field
	for i, column := range columns {
		if row.IsShared(column.Name, i, place(columns, row.PositionColumn)) {
			shared = append(shared, column)
		} else {
			own = append(own, column)
		}
	}
	return append(shared,
		arrow.Field{Name: row.FirstRowField, Type: arrow.PrimitiveTypes.Int64},
		arrow.Field{Name: row.PicturesField, Type: arrow.ListOf(arrow.StructOf(own...))})
}

// tableRecipe reads the Parquet files, which hold the pictures under these extensions.
func (inv *inventory) tableRecipe(extensions []string, gives string) recipe {
	r := recipe{suffixes: []string{shardfile.MetadataSuffix}, parameters: []string{successesOnly}, gives: gives}
	var columns []arrow.Field
	for _, g := range inv.groups {
		columns = mergeColumns(columns, g.columns)
	}
	if len(columns) == 0 {
		return r
	}
	// The library leaves a column out only if it is told those to read, which every file must then have.
	choose := !isTyped(arrow.StructOf(columns...))
	if choose {
		columns = slices.DeleteFunc(columns, func(column arrow.Field) bool {
			lacks := func(g *group) bool { return g.columns != nil && place(g.columns, column.Name) < 0 }
			return !isTyped(column.Type) || slices.ContainsFunc(inv.groups, lacks)
		})
	}
	for _, column := range columns {
		r.features = append(r.features, feature{column.Name, kindOf(column.Type, 1)})
	}
	r.features = append(r.features, pictureFeatures(extensions)...)
	if choose {
		var names []string
		for _, f := range r.features {
			names = append(names, quoted(f.name))
		}
		r.parameters = append(r.parameters, "columns: ["+strings.Join(names, ", ")+"]")
	}
	return r
}

func pictureFeatures(extensions []string) (features []feature) {
	for _, extension := range extensions {
		features = append(features, feature{extension, imageKind})
	}
	return features
}

// yaml returns the feature as an item of a list that is indented so many levels.
func (f feature) yaml(depth int) string {
	return newLine(depth) + "- name: " + quoted(f.name) + newLine(depth+1) + f.kind
}

// kindOf writes a type for a feature whose list is indented so many levels.
func kindOf(t arrow.DataType, depth int) string {
	switch t := t.(type) {
	case *arrow.ListType:
		return "list:" + newLine(depth+2) + kindOf(t.Elem(), depth+1)
	case *arrow.StructType:
		var kind strings.Builder
		kind.WriteString("struct:")
		for _, field := range t.Fields() {
			kind.WriteString(feature{field.Name, kindOf(field.Type, depth+1)}.yaml(depth + 1))
		}
		return kind.String()
	}
	return "dtype: " + quoted(leafName(t))
}

func leafName(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.MapType:
		return "json"
	case *arrow.StringType:
		return "string"
	case *arrow.FixedSizeBinaryType:
		return "binary"
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal128(%d, %d)", t.Precision, t.Scale)
	case *arrow.Decimal256Type:
		return fmt.Sprintf("decimal256(%d, %d)", t.Precision, t.Scale)
	}
	return t.String() // such as int32 or timestamp[ms, tz=UTC], which Python writes alike
}

func newLine(depth int) string { return "\n" + strings.Repeat("  ", depth) }

// quoted makes any text a YAML string on one line. YAML has all of Go's escapes.
func quoted(text string) string { return strconv.QuoteToASCII(text) }
