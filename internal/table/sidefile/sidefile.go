// Package sidefile reads the files that name keys, URLs, hosts or hashes, in any format
// that a list may have. It finds their column by its name or its content, and refuses a
// file rather than guess, or pass over an entry.
package sidefile

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// The limits of one file, as every worker holds its entries in memory.
const (
	mostRows  = 20_000_000
	mostBytes = 2 << 30
)

// ErrEmpty is for a file with no entry.
var ErrEmpty = errors.New("it has no entry")

// A Fit says how much a cell looks like an entry.
type Fit int

// The fits. Among several columns, content alone decides only for one that is at least Likely.
const (
	Misfit Fit = iota
	Possible
	Likely
	Sure
)

// A Kind describes what a file is to hold.
type Kind struct {
	// Plural names it, as in "keys".
	Plural string
	// Heading matches the names of its columns, in lower case.
	Heading *regexp.Regexp
	// OtherName, if set, is that of a column to take where no name matches Heading.
	OtherName string
	Fit       func(cell string) Fit
	// Every says that all its columns count, if a table has several.
	Every bool
	// IsWhole, if set, picks the lines that are one entry, in a file with no table's header.
	IsWhole func(line string) bool
}

// An Entry is one cell, which is not blank.
type Entry struct {
	Text string
	// Column is its name, or "".
	Column string
	// Row has all the cells beside it.
	Row []string
	// Rest is the line from Text on, if nothing shows that a delimiter has not cut the entry.
	Rest string
	// InTable says that the file is a csv or tsv by its name, and that the row has several cells.
	InTable bool
}

// Read hands each entry of a file to add, whose error says what is wrong with it.
func Read(ctx context.Context, file File, kind Kind, add func(Entry) error) error {
	opened, err := file.Open(ctx)
	if err != nil {
		return err
	}
	from := sized{file, opened.Size()}
	_ = opened.Close() // nothing was read
	if from.size > mostBytes {
		return fmt.Errorf("%s: it is larger than the limit of %d MiB; split it", file.Path, mostBytes>>20)
	}
	name, _ := table.NameOfList(ctx, from) // reading it reports a fault
	format := table.FormatOf(name)
	r := &reader{Kind: kind, file: file, isCSV: format == "csv" || format == "tsv", add: add}
	err = r.read(ctx, from)
	if bad, ok := errors.AsType[*badRow](err); ok {
		return fmt.Errorf("%s, %w", file.Path, bad)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, withoutListAdvice(err))
	}
	return nil
}

// ReadAll reads the local files of an option that is tagged several. An empty one passes,
// so that a job which began with it can end; Check refuses it.
func ReadAll(files string, kind Kind, add func(Entry) error) error {
	for _, given := range option.Each(files) {
		if err := readLocal(given, kind, add); err != nil && !errors.Is(err, ErrEmpty) {
			return err
		}
	}
	return nil
}

// Check refuses those of such files that are empty, or that only one process could read.
func Check(flag, files string, kind Kind) error {
	stop := func(Entry) error { return errors.New("one entry is enough") }
	for _, given := range option.Each(files) {
		if path, _ := Split(given); storage.IsStream(path) {
			return fmt.Errorf("%s: %s is a pipe, but every worker must read it; save it as a file", flag, path)
		}
		if err := readLocal(given, kind, stop); errors.Is(err, ErrEmpty) {
			return fmt.Errorf("%s: %w; fill it, or leave the flag out", flag, err)
		}
	}
	return nil
}

func readLocal(given string, kind Kind, add func(Entry) error) error {
	file, err := Local(given)
	if err != nil {
		return err
	}
	return Read(context.Background(), file, kind, add)
}

// withoutListAdvice replaces a way out that leads to the flags of a list.
func withoutListAdvice(err error) error {
	cause, advice, _ := strings.Cut(err.Error(), "; ")
	if strings.Contains(advice, " --") {
		return errors.New(cause + "; give it as text, JSON, Parquet or Arrow, plain or packed with zip, gzip, zstd or bzip2")
	}
	return err
}

// A badRow has no entry of the kind. It shows no cell, as a file may name what nobody should see.
type badRow struct {
	row   table.Row
	cause error
}

func (b *badRow) Error() string {
	if b.row.Names != nil {
		return fmt.Sprintf("row %d: %v", b.row.Number, b.cause)
	}
	return fmt.Sprintf("line %d: %v", b.row.Number, b.cause)
}

type reader struct {
	Kind
	file  File
	isCSV bool
	add   func(Entry) error

	// header is that of a text file, and has no cells if there is none.
	header        table.Row
	headerIsGuess bool
	chosen        []*column
	entries       int
}

func (r *reader) read(ctx context.Context, from table.File) error {
	scan := table.Scan{Rate: r.rate, MostRows: mostRows, MostBytes: mostBytes}
	columns, err := r.survey(ctx, scan, from)
	if err != nil {
		return err
	}
	r.chosen, err = r.choose(columns)
	if err != nil {
		return err
	}
	// Where entries can be any word, a line that only looks like a header may be one of them.
	if c := r.chosen[0]; r.headerIsGuess && c.fit() == Possible && r.Fit(c.name) == Possible {
		r.header = table.Row{}
	}
	if !r.Every {
		scan.Only = r.chosen[0].name
	}
	scan.Visit = r.take
	if err := scan.Run(ctx, from); err != nil {
		return err
	}
	if r.entries == 0 {
		return ErrEmpty
	}
	return nil
}

func (r *reader) isWhole(row table.Row) bool {
	isFree := row.Names == nil && len(r.header.Cells) <= 1 && r.file.Column == ""
	return isFree && r.IsWhole != nil && r.IsWhole(row.Line)
}

func (r *reader) take(row table.Row) error {
	chosen := r.chosen
	switch {
	case row.Number <= r.header.Number:
		return nil
	case r.isWhole(row):
		chosen = chosen[:1]
	case row.Names == nil && row.Line == r.header.Line: // as in files that were joined
		return nil
	}
	var flaw error
	before := r.entries
	for _, c := range chosen {
		e := r.entry(row, c)
		if e.Text == "" {
			continue
		}
		if err := r.add(e); err != nil {
			flaw = err
		} else {
			r.entries++
		}
	}
	switch {
	case r.entries > before:
		return nil
	case flaw != nil:
		return &badRow{row, flaw}
	case r.hasStrayEntry(row):
		return &badRow{row, fmt.Errorf("the column %s is empty, but another looks like one of the %s; to pass over it, %s", chosen[0], r.Plural, r.naming(chosen[:1]))}
	}
	return nil
}

// hasStrayEntry looks beside an empty cell.
func (r *reader) hasStrayEntry(row table.Row) bool {
	return r.file.Column == "" && row.Path == r.chosen[0].path && slices.ContainsFunc(row.Cells, r.isLikely)
}

func (r *reader) entry(row table.Row, c *column) Entry {
	if r.isWhole(row) {
		return Entry{Text: row.Line, Column: c.name}
	}
	place := c.place
	if row.Names != nil {
		place = slices.Index(row.Names, c.name)
	}
	if place < 0 || place >= len(row.Cells) {
		return Entry{}
	}
	e := Entry{Text: trimmed(row.Cells[place]), Column: c.name, Row: row.Cells, InTable: r.isCSV && len(row.Cells) > 1}
	fitsHeader := len(row.Cells) > 1 && len(row.Cells) == len(r.header.Cells)
	if at := strings.Index(row.Line, e.Text); at >= 0 && !fitsHeader && !strings.HasSuffix(row.Line[:at], `"`) {
		e.Rest = row.Line[at:]
	}
	return e
}

// trimmed also drops the quotes by which spreadsheets and programs mark a cell as text.
func trimmed(cell string) string {
	cell = strings.TrimSpace(cell)
	if cell == "" || !strings.ContainsRune(`"'=`, rune(cell[0])) {
		return cell
	}
	return strings.Trim(strings.TrimPrefix(cell, `="`), `"'`)
}
