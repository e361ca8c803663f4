package worker

import (
	"iter"
	"math"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

func column(record arrow.Record, name string) arrow.Array {
	if at := record.Schema().FieldIndices(name); name != "" && len(at) > 0 {
		return record.Column(at[0])
	}
	return nil
}

// text copies a cell out of a column that may be absent.
func text(column arrow.Array, i int) string { return strings.Clone(borrowedText(column, i)) }

// borrowedText is valid only as long as the column.
func borrowedText(column arrow.Array, i int) string {
	if column == nil || column.IsNull(i) {
		return ""
	}
	return column.ValueStr(i)
}

// boxesAt reads a list of boxes. One that is not four numbers comes back as
// NaN, so that its row fails instead of being saved unblurred.
func boxesAt(column arrow.Array, i int) []imaging.Box {
	if column == nil || column.IsNull(i) {
		return nil
	}
	malformed := []imaging.Box{{math.NaN()}}
	outer, ok := column.(array.ListLike)
	if !ok {
		return malformed
	}
	var boxes []imaging.Box
	for b, end := outer.ValueOffsets(i); b < end; b++ {
		inner, ok := outer.ListValues().(array.ListLike)
		if !ok || inner.IsNull(int(b)) {
			return malformed
		}
		var box imaging.Box
		first, last := inner.ValueOffsets(int(b))
		if int(last-first) != len(box) {
			return malformed
		}
		for k := range box {
			box[k] = number(inner.ListValues(), int(first)+k)
		}
		boxes = append(boxes, box)
	}
	return boxes
}

func number(column arrow.Array, i int) float64 {
	if column.IsValid(i) {
		switch c := column.(type) {
		case *array.Float64:
			return c.Value(i)
		case *array.Float32:
			return float64(c.Value(i))
		case *array.Float16:
			return float64(c.Value(i).Float32())
		case *array.Int64:
			return float64(c.Value(i))
		case *array.Int32:
			return float64(c.Value(i))
		}
	}
	return math.NaN()
}

// urlsOf yields the URLs of some records, each valid until the next.
func urlsOf(records iter.Seq2[arrow.Record, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for record, err := range records {
			if err != nil {
				yield("", err)
				return
			}
			urls := column(record, row.URLColumn)
			for i := range int(record.NumRows()) {
				if !yield(borrowedText(urls, i), nil) {
					return
				}
			}
		}
	}
}

func eachURL(records iter.Seq2[arrow.Record, error], visit func(url string)) error {
	for url, err := range urlsOf(records) {
		if err != nil {
			return err
		}
		visit(url)
	}
	return nil
}
