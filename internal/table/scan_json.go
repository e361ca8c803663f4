package table

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// maxDocument bounds a JSON value that a scan holds whole.
const maxDocument = 512 << 20

// A jsonScan makes rows of JSON in any layout. A column's name is the path to its values,
// less the labels of rows. Where the columns lie one after another, a row has one cell.
type jsonScan struct {
	*Scan
	count int
	// stated are the names that pandas' split layout gives to the items of its rows.
	stated []string
}

func (s *Scan) readJSON(in io.Reader, isLines bool) error {
	j := &jsonScan{Scan: s}
	for stream := jsonscan.NewStream(in, maxDocument); ; isLines = true {
		value, err := stream.Value()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return located(stream, err)
		case isLines:
			err = j.record("", value)
		default:
			err = j.rows("", value)
		}
		if err != nil {
			return err
		}
	}
}

// rows takes a value that may hold many.
func (j *jsonScan) rows(path string, value []byte) error {
	label, first := firstItem(value)
	inner, _ := firstItem(first)
	// Of numbers within numbers, pandas means the outer ones as names of columns.
	isLabelled := isDigits(label) && !isDigits(inner)
	if value[0] != '[' && !isLabelled {
		return j.record(path, value)
	}
	for _, item := range jsonscan.Items(value) {
		if path == "columns" {
			j.stated = append(j.stated, scalarText(item))
		} else if err := j.record(path, item); err != nil {
			return err
		}
	}
	return nil
}

// record takes a value as one row, and what it nests as further ones.
func (j *jsonScan) record(path string, value []byte) error {
	row := Row{Path: path}
	if !jsonscan.IsContainer(value) {
		return j.visit(Row{Path: path, Names: []string{joinPath(path, "")}, Cells: []string{scalarText(value)}})
	}
	for name, item := range jsonscan.Items(value) {
		member := string(name)
		if place := len(row.Cells); value[0] == '[' && place < len(j.stated) {
			member = j.stated[place]
		} else if value[0] == '[' {
			member = strconv.Itoa(place + 1)
		}
		if !jsonscan.IsContainer(item) {
			row.Names = append(row.Names, joinPath(path, member))
			row.Cells = append(row.Cells, scalarText(item))
		} else if err := j.rows(joinPath(path, member), item); err != nil {
			return err
		}
	}
	return j.visit(row)
}

func (j *jsonScan) visit(row Row) error {
	if len(row.Cells) == 0 {
		return nil
	}
	j.count++
	row.Number = j.count
	if err := j.checkRows(int64(j.count)); err != nil {
		return err
	}
	return j.Visit(row)
}

// joinPath calls a lone column with no name by its number.
func joinPath(path, member string) string {
	switch {
	case path != "" && member != "":
		return path + "." + member
	case path == "" && member == "":
		return "1"
	}
	return path + member
}

func firstItem(value []byte) (name string, item []byte) {
	if jsonscan.IsContainer(value) {
		for name, item := range jsonscan.Items(value) {
			return string(name), item
		}
	}
	return "", nil
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func scalarText(value []byte) string {
	if value[0] == '"' {
		return mended(jsonscan.Unquote(value))
	}
	return string(present(value))
}
