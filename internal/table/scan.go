package table

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// A Scan reads a file whose columns nobody has named, and leaves it to Visit to say which
// row is a header. The file must open any number of times.
type Scan struct {
	// Rate says how much a cell looks like what is sought: 0 not at all, 1 as any word
	// might, and more if it plainly does. That decides the delimiter.
	Rate func(cell string) int
	// Sample, unless 0, ends the scan after so many rows, if no later one can bring a column.
	Sample int
	// Only, if set, is the one column that a file with a schema needs to give.
	Only string
	// MostRows and MostBytes, of text once it is unpacked, are the limits.
	MostRows, MostBytes int64
	// Visit may keep the strings of a row, but not its slices. Its error ends the scan.
	Visit func(Row) error
}

// A Row is cells as text, with "" for a null.
type Row struct {
	// Number is that of its line in a text file, and else counts the rows from 1.
	Number int
	// Line is set in a text file, and Names in any other.
	Line         string
	Names, Cells []string
	// Path is where in a JSON document it lies. Rows of one path have the same columns, if all is well.
	Path string
}

// Run reads the file.
func (s Scan) Run(ctx context.Context, file File) (err error) {
	defer explain(&err)
	t, err := Describe(ctx, file, Options{headOnly: true})
	switch {
	case err != nil:
	case t.head != nil:
		err = t.head.stream(ctx, file, false, func(in io.Reader) error { return s.readText(t.head, in) })
	default:
		err = s.readColumns(ctx, file, t)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s *Scan) checkRows(rows int64) error {
	if rows > s.MostRows {
		return fmt.Errorf("it has more rows than the limit of %d million; split it", s.MostRows/1e6)
	}
	return nil
}

// visitAlike takes a row of a file whose rows all have the same columns.
func (s *Scan) visitAlike(row Row, count int) error {
	if s.Sample > 0 && count > s.Sample {
		return errEnough
	}
	if err := s.checkRows(int64(count)); err != nil {
		return err
	}
	return s.Visit(row)
}

// readText has rules of its own, since a list's need a named column and rows that are alike.
func (s *Scan) readText(h *head, in io.Reader) error {
	in = &bounded{in: in, most: s.MostBytes}
	if !looksLikeJSON(h.text) && h.format != "json" && h.format != "jsonl" {
		return s.readLines(h, in)
	}
	text := bytes.TrimSpace(h.text)
	end, err := jsonscan.End(text)
	isSeveral := err == nil && end < len(text)
	return s.readJSON(in, h.format == "jsonl" || isSeveral)
}

// A bounded reader fails once it has given more than most bytes.
type bounded struct {
	in         io.Reader
	read, most int64
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.read > b.most {
		return 0, fmt.Errorf("it unpacks to more than the limit of %d MiB; split it", b.most>>20)
	}
	n, err := b.in.Read(p)
	b.read += int64(n)
	return n, err
}

// readColumns reads a file that tells its columns.
func (s *Scan) readColumns(ctx context.Context, file File, t *Table) error {
	if err := s.checkRows(t.Rows); err != nil || t.Empty {
		return err
	}
	row := Row{Names: t.Names}
	if s.Only != "" {
		row.Names = []string{s.Only}
	}
	var options Options
	for _, name := range row.Names {
		options.Columns = append(options.Columns, Column{Name: name, Flag: "the name"})
	}
	t, err := Describe(ctx, file, options)
	if err != nil {
		return err
	}
	row.Cells = make([]string, len(row.Names))
	isRaw := make([]bool, len(row.Names))
	return t.Read(ctx, Pass{Batch: func(batch Batch) error {
		for i, values := range batch.Columns {
			if !isRaw[i] && t.Form == column.Typed {
				isRaw[i] = holdsRawBytes(values)
			}
		}
		for at := range batch.Len {
			for i, values := range batch.Columns {
				row.Cells[i] = cellText(values, at, isRaw[i])
			}
			row.Number++
			if err := s.visitAlike(row, row.Number); err != nil {
				return err
			}
		}
		return nil
	}})
}

// holdsRawBytes tells digests from text that a writer has stored as binary.
func holdsRawBytes(values arrow.Array) bool {
	if slices.Contains([]arrow.Type{arrow.STRING, arrow.LARGE_STRING}, values.DataType().ID()) {
		return false
	}
	for at := range values.Len() {
		if text, _ := (column.Cell{Values: values, Row: at}).Text(); !utf8.Valid(text) {
			return true
		}
	}
	return false
}

// cellText gives raw bytes in hex, and only the first digits of a float that is too
// large to have all of them right.
func cellText(values arrow.Array, at int, isRaw bool) string {
	text, _ := column.Cell{Values: values, Row: at}.Text()
	if isRaw {
		return hex.EncodeToString(text)
	}
	var exact float64
	switch values.(type) {
	case *array.Float16:
		exact = 1 << 11
	case *array.Float32:
		exact = 1 << 24
	case *array.Float64:
		exact = 1 << 53
	default:
		return string(text)
	}
	number, _ := strconv.ParseFloat(string(text), 64) // 0 for a null
	switch {
	case math.IsNaN(number):
		return ""
	case number >= exact:
		return strconv.FormatFloat(number, 'e', 2, 64)
	}
	return string(text)
}
