package prepare

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A row's cells start with those that we make, and go on with those that are read.
const (
	templateCell = iota
	sourceRowCell
	positionsCell
	positionCell
	firstReadCell
)

// sourceRowColumn and row.PositionColumn say where a URL stood, in a list with several to a row.
const sourceRowColumn = "source_row"

// A cellReader gives the cells of a side's rows.
type cellReader struct {
	*side
	cells []column.Cell
	rows  int64 // of the files, so far
	bare  int64 // those of them whose list held no URL

	places               []place
	items, fallbackItems []column.Cell
	made                 [firstReadCell][]byte
}

func (s *side) newCellReader() *cellReader {
	return &cellReader{side: s, cells: make([]column.Cell, firstReadCell+len(s.paths))}
}

// read visits what one row of a file makes: itself, or a row for each URL in its list.
func (r *cellReader) read(batch table.Batch, row int, form column.Form, visit func([]column.Cell) error) error {
	r.rows++
	if r.loopbackCells != nil {
		visit = r.refusingOutside(visit)
	}
	for i, values := range batch.Columns[:len(r.paths)] {
		cell := &r.cells[firstReadCell+i]
		cell.Values, cell.Row, cell.Form, cell.Raw = values, row, form, nil
		if len(r.paths[i]) > 0 && r.listOf[i] == nil {
			*cell = cell.At(r.paths[i])
		}
	}
	if !r.isFirstEdition() && r.wasRemoved(batch.Columns[len(r.paths):], row, form) {
		r.cells[firstReadCell] = column.Cell{}
		for _, u := range slices.Concat(r.urls, r.fallbacks) {
			r.cells[u.from] = column.Cell{}
		}
		r.removed.Add(1)
	}
	if r.template.names != nil {
		r.make(templateCell, r.template.fill(r.made[templateCell][:0], r.cells))
	}
	if r.flattens() {
		return r.readItems(visit)
	}
	r.readFallbacks(0)
	r.putFallback(r.fallbackAt(0, 0))
	return visit(r.cells)
}

// A place is where a row of the files may have a URL.
type place struct {
	source         *urlSource
	item, fallback column.Cell
}

// findPlaces gives each source one or, if it is a list, one for each of its items or of its fallback's.
func (r *cellReader) findPlaces() {
	r.places = r.places[:0]
	for i, u := range r.urls {
		r.items = u.appendItems(r.items[:0], r.cells)
		r.readFallbacks(i)
		count := max(len(r.items), 1)
		if u.isList() {
			count = max(count, len(r.fallbackItems))
		}
		for at := range count {
			r.places = append(r.places, place{u, itemAt(r.items, at), r.fallbackAt(i, at)})
		}
	}
}

func (r *cellReader) readFallbacks(source int) {
	if r.fallbacks != nil {
		r.fallbackItems = r.fallbacks[source].appendItems(r.fallbackItems[:0], r.cells)
	}
}

// fallbackAt returns one of the URLs that readFallbacks has found, or a null.
func (r *cellReader) fallbackAt(source, at int) column.Cell {
	if at >= len(r.fallbackItems) {
		return column.Cell{}
	}
	return r.fallbackItems[at].At(r.fallbacks[source].inItem)
}

func (r *cellReader) putFallback(url column.Cell) {
	if r.fallbacks != nil {
		r.cells[r.fallbacks[0].from] = url
	}
}

func itemAt(items []column.Cell, at int) column.Cell {
	if at >= len(items) {
		return column.Cell{}
	}
	return items[at]
}

func isBlank(cell column.Cell) bool {
	text, _ := cell.Text()
	return len(bytes.TrimSpace(text)) == 0
}

func (r *cellReader) readItems(visit func([]column.Cell) error) error {
	r.findPlaces()
	isBare := true
	r.make(sourceRowCell, strconv.AppendInt(r.made[sourceRowCell][:0], r.rows-1, 10))
	r.make(positionsCell, strconv.AppendInt(r.made[positionsCell][:0], int64(len(r.places)), 10))
	for position, p := range r.places {
		url := p.item.At(p.source.inItem)
		// Empty text in the one list of URLs makes a failed row, so that no key shifts.
		isGap := len(r.urls) > 1 && isBlank(url)
		lacksURL := isGap || url.IsNull()
		if lacksURL && isBlank(p.fallback) {
			continue
		}
		isBare = false
		r.putItem(p)
		r.cells[firstReadCell] = url
		r.putFallback(p.fallback)
		r.make(positionCell, strconv.AppendInt(r.made[positionCell][:0], int64(position), 10))
		if err := visit(r.cells); err != nil {
			return err
		}
	}
	if isBare {
		r.bare++
	}
	return nil
}

// putItem fills the cells that lead into a place's list, and empties those of other lists.
func (r *cellReader) putItem(p place) {
	for i, list := range r.listOf {
		switch {
		case list == nil:
		case list == p.source || list.leadsIntoList(p.source.toList):
			r.cells[firstReadCell+i] = p.item.At(r.paths[i][list.depth():])
		default:
			r.cells[firstReadCell+i] = column.Cell{}
		}
	}
}

func (r *cellReader) make(at int, text []byte) {
	r.made[at] = text
	r.cells[at] = column.Cell{Raw: text, Form: column.Text}
}
