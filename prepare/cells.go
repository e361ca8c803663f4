package prepare

import (
	"slices"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/column"
	"github.com/img2dataset-go/img2dataset-go/internal/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// A row's cells start with those that we make, and go on with those that are read.
const (
	templateCell = iota
	sourceRowCell
	positionCell
	firstReadCell
)

// These columns say where a URL stood, in a list with several to a row.
const (
	sourceRowColumn = "source_row"
	positionColumn  = "position"
)

// A cellReader gives the cells of a side's rows.
type cellReader struct {
	*side
	cells []column.Cell
	rows  int64 // of the files, so far
	bare  int64 // those of them whose list held no URL

	items []column.Cell
	made  [firstReadCell][]byte
}

func (s *side) newCellReader() *cellReader {
	return &cellReader{side: s, cells: make([]column.Cell, firstReadCell+len(s.paths))}
}

// read visits what one row of a file makes: itself, or a row for each URL in its list.
func (r *cellReader) read(batch table.Batch, row int, form column.Form, visit func([]column.Cell) error) error {
	r.rows++
	if r.checkRow != nil {
		visit = r.checked(visit)
	}
	for i, values := range batch.Columns[:len(r.paths)] {
		cell := column.Cell{Values: values, Row: row, Form: form}
		if len(r.paths[i]) > 0 && !r.perItem[i] {
			cell = cell.At(r.paths[i])
		}
		r.cells[firstReadCell+i] = cell
	}
	if !r.isFirstEdition() && wasRemoved(batch.Columns[len(r.paths):], row, form) {
		r.cells[firstReadCell] = column.Cell{}
		r.removed.Add(1)
	}
	if r.template.names != nil {
		r.make(templateCell, r.template.fill(r.made[templateCell][:0], r.cells))
	}
	if r.listDepth == noList {
		return visit(r.cells)
	}
	return r.readItems(visit)
}

func (r *cellReader) readItems(visit func([]column.Cell) error) error {
	list := r.cells[firstReadCell].At(r.paths[0][:r.listDepth])
	if r.splitsURLs {
		text, _ := list.Text()
		r.items = appendURLs(r.items[:0], text)
	} else {
		r.items = list.AppendItems(r.items[:0])
	}
	isBare := true
	r.make(sourceRowCell, strconv.AppendInt(r.made[sourceRowCell][:0], r.rows-1, 10))
	for position, item := range r.items {
		for i, perItem := range r.perItem {
			if perItem {
				r.cells[firstReadCell+i] = item.At(r.paths[i][r.listDepth:])
			}
		}
		if r.cells[firstReadCell].IsNull() {
			continue
		}
		isBare = false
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

// countBare adds the rows that had no URL, and so never reached the chooser, to its counts.
func (f *fileSplit) countBare(rows int64) {
	if rows > 0 {
		f.listRows += rows
		f.dropped = slices.Insert(f.dropped, 0, manifest.Dropped{Step: manifest.NoURLStep, Rows: rows})
	}
}

func (r *cellReader) make(at int, text []byte) {
	r.made[at] = text
	r.cells[at] = column.Cell{Raw: text, Form: column.Text}
}
