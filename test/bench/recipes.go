//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// A recipe is what both tools are asked to make of each picture.
type recipe struct {
	name      string
	options   string
	extension string
	fits      func(w, h int) bool
	boxes     bool // on every third row
}

func isSquare(w, h int) bool { return w == 256 && h == 256 }

var (
	toJPEG = recipe{name: "to 256, border", options: "--image_size 256 --encode_quality 95", extension: "jpg", fits: isSquare}
	toWebP = recipe{name: "to WebP", options: "--image_size 256 --encode_format webp --encode_quality 95", extension: "webp", fits: isSquare}
	toPNG  = recipe{name: "to PNG", options: "--image_size 256 --encode_format png --encode_quality 3", extension: "png", fits: isSquare}
	laion  = recipe{
		name: "by LAION's recipe", extension: "jpg", fits: func(w, h int) bool { return min(w, h) <= 384 },
		options: "--image_size 384 --resize_mode keep_ratio --resize_only_if_bigger True --skip_reencode True",
	}
	dataComp = recipe{
		name: "by DataComp's recipe", extension: "jpg", fits: func(w, h int) bool { return max(w, h) <= 512 }, boxes: true,
		options: "--image_size 512 --resize_mode keep_ratio_largest --resize_only_if_bigger True --bbox_col boxes",
	}
)

// A workload is a recipe on a set of pictures from one host.
type workload struct {
	set            string
	distinct, rows int
	recipe         recipe
	target         string // img2dataset's CPU over ours
}

func (w workload) measure(b *bench) error {
	pictures, err := b.serve(w.set, w.distinct)
	if err != nil {
		return err
	}
	if w.set != "jpeg" || w.recipe.name != toJPEG.name {
		pictures = nil // the floor is defined on that alone
	}
	b.recipe = w.recipe
	defer func() { b.recipe = toJPEG }()
	l, err := b.oneHostList(w.rows)
	if err != nil {
		return err
	}
	ours, theirs, err := b.compare(l, pictures, b.theirs(w.rows, runtime.GOMAXPROCS(0), 8))
	if err != nil {
		return err
	}
	b.row(fmt.Sprintf("`%s` %s, CPU per image", w.set, w.recipe.name), describeCPU(ours), describeLead(ours, theirs), w.target)
	return nil
}

// describeLead gives the peer's least CPU per image, and that over ours.
func describeLead(ours []run, theirs [][]run) string {
	return best(theirs, cpuPerImage, func(runs []run) string {
		return fmt.Sprintf("%s: %s times ours", describeCPU(runs), ratio(runs, ours, cpuPerImage))
	})
}

// writeBoxes writes a list in Parquet, as img2dataset takes boxes from no text format.
// They are faces, of a twentieth to a third of the width.
func (b *bench) writeBoxes(l list, urls []string) (list, error) {
	var text strings.Builder
	for row, url := range urls {
		box := ""
		if side := 0.05 + 0.28*float64(row%29)/28; row%3 == 0 {
			box = fmt.Sprintf("[0.3, 0.2, %g, %g]", 0.3+side, 0.2+1.3*side)
		}
		fmt.Fprintf(&text, `{"url": %q, "caption": %q, "boxes": [%s]}`+"\n", url, caption(row), box)
	}
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "url", Type: arrow.BinaryTypes.String}, {Name: "caption", Type: arrow.BinaryTypes.String},
		{Name: "boxes", Type: arrow.ListOf(arrow.ListOf(arrow.PrimitiveTypes.Float64))},
	}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(text.String()), array.WithMultipleDocs())
	if err != nil {
		return l, err
	}
	l.path = strings.TrimSuffix(l.path, filepath.Ext(l.path)) + ".parquet"
	file, err := os.Create(l.path)
	if err != nil {
		return l, err
	}
	table := array.NewTableFromRecords(schema, []arrow.Record{record})
	return l, pqarrow.WriteTable(table, file, table.NumRows(), nil, pqarrow.DefaultWriterProps()) // which closes the file
}
