// Package table reads the files that lists come in. Describe works out what a
// file is from its start, and the Table that it returns streams the rows.
//
// Errors do not name the file; the caller does.
package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

const (
	// MaxLine bounds a line or a JSON record: room for a picture in base64.
	MaxLine = 16 << 20
	// MaxColumns bounds how many of a file can be saved. Past it, the names in JSON are data.
	MaxColumns = 10_000
	// batchRows and batchBytes bound a batch, but for those of an Arrow list,
	// which are its writer's.
	batchRows, batchBytes = 1024, 1 << 20
)

// ErrPaused ends a sample of a pipe whose writer is taking its time.
var ErrPaused = errors.New("the list has paused")

var errCutOff = errors.New("the file is cut off; fetch or copy it again")

// Options holds what the user said about the list. "" and "auto" mean detect.
type Options struct {
	Format, Encoding, Delimiter, Quoting, Decimal string
	ColumnNames                                   []string
	// Columns are the ones to read. The first holds the URLs, unless NoURLs is set.
	Columns []Column
	NoURLs  bool
	// AllNames has JSON searched for columns beyond those.
	AllNames bool
	// Whole has all of it searched, and not just its start.
	Whole bool
	// Known, if set, are the columns of all the list's files, all of which are wanted. Those
	// of --save_additional_columns are null where a file lacks them, and any other is a *NewColumnError.
	Known *Index
	// Pictures says that cells hold pictures, so that only the memory limits those of Parquet and Arrow.
	Pictures bool
	// Memory is what the process may use; 0 has it found out.
	Memory int64
	// FirstEdition reads the file as plans of that edition did.
	FirstEdition bool
	// Rank, if set, picks by their columns among the arrays of a JSON object that have the
	// first column. The highest is read, and a draw is an error. Without it, the first is.
	Rank func(names []string) int

	headOnly bool // of a text file, for a Scan
}

// A Column is a name, and the flag that asked for it.
type Column struct{ Name, Flag string }

// A Table is a file whose layout is known. It holds nothing open.
type Table struct {
	Form column.Form
	// Names are those of the file's columns.
	Names []string
	// DoubtfulMarks says that each column of Text must show its own decimal mark.
	DoubtfulMarks bool
	// Types has, for Typed cells, the type of each of Options.Columns.
	Types []arrow.DataType
	// Rows is an estimate, or 0, unless it is Exact.
	Rows  int64
	Exact bool
	// Example, if set, is the start of some cell of the first of Options.Columns, known without a read.
	Example string
	// Empty says that there are no rows.
	Empty bool
	// Notes are things that the user should hear about the file.
	Notes []string

	read func(ctx context.Context, pass Pass) error
	// sparse says that each row has names of its own, which read checks.
	sparse bool
	// limited are the columns whose cells' sizes only checkCells bounds.
	limited []Column
	// hugeCell is what checkCells found, so that no later pass loads that again.
	hugeCell atomic.Pointer[error]
	head     *head // in place of all else, with Options.headOnly
}

// A Prefilter picks rows by some of their columns, before the others are built.
type Prefilter struct {
	// Columns are places among Options.Columns.
	Columns []int
	// Keeps takes those columns of a batch. It returns nil to have all of the batch built.
	Keeps func(columns []arrow.Array, rows int) []bool
}

// A Pass is one reading of a table.
type Pass struct {
	// Sample says that another pass will follow.
	Sample bool
	// Every, if set, ends a batch at each multiple of so many rows, so that
	// a slow pipe does not hold back a full shard.
	Every int
	// Batch takes the rows. Its error ends the pass and is returned as it is.
	Batch func(Batch) error
	// Skip, if set, is asked before each Parquet row group, whether to pass over so many rows.
	Skip func(rows int64) bool
	// Prefilter, if set, is asked about most batches of Parquet.
	Prefilter *Prefilter
	// Flaw, if set, hears of each line that is malformed or doubtful.
	Flaw func(line int, what string)
}

// Read makes a pass over the rows.
func (t *Table) Read(ctx context.Context, pass Pass) (err error) {
	if t.Empty {
		return nil
	}
	if found := t.hugeCell.Load(); found != nil {
		return *found
	}
	if pass.Flaw == nil {
		pass.Flaw = func(int, string) {}
	}
	take, rows := pass.Batch, int64(0)
	pass.Batch = func(batch Batch) error {
		for _, values := range batch.Columns {
			buildDictionaries(values)
		}
		if t.limited != nil {
			if err := checkCells(batch, t.limited, rows); err != nil {
				t.hugeCell.Store(&err)
				return err
			}
		}
		rows += int64(batch.Len)
		return take(batch)
	}
	defer explain(&err)
	return t.read(ctx, pass)
}

// explain puts a reader's failure in the user's terms. Arrow reports much of
// the damage that it finds by panicking.
func explain(err *error) {
	cause := recover()
	if large, ok := cause.(largeBatch); ok {
		*err = large
	} else if large, ok := errors.AsType[largeBatch](*err); ok {
		*err = large
	} else if cause != nil {
		*err = fmt.Errorf("the file is damaged (%v); fetch or copy it again", cause)
	} else if errors.Is(*err, io.ErrUnexpectedEOF) {
		*err = errCutOff
	}
}

// Describe finds a file's format and layout, and checks that it has the columns.
func Describe(ctx context.Context, file File, options Options) (*Table, error) {
	for {
		// A paused sample that was too short to judge by is longer next time.
		if t, err := describeKnown(ctx, file, options); !errors.Is(err, ErrPaused) {
			return t, err
		}
	}
}

// OfDatasets is Describe for the sources of an export.
func OfDatasets(rows *export.Table, options Options) (*Table, error) {
	t := &Table{Form: column.Typed, Rows: rows.Rows, Exact: !rows.Filtered}
	for _, field := range rows.Schema.Fields() {
		if !strings.HasPrefix(field.Name, export.Prefix) || slices.Contains(rows.Free, field.Name) {
			t.Names = append(t.Names, field.Name)
		}
	}
	var names []string
	for _, wanted := range options.Columns {
		name := wanted.Name
		if !rows.Schema.HasField(name) {
			places, err := locate(t.Names, []Column{wanted})
			if err != nil {
				return nil, err
			}
			name = t.Names[places[0]]
		}
		names = append(names, name)
		t.Types = append(t.Types, rows.Schema.Field(rows.Schema.FieldIndices(name)[0]).Type)
	}
	t.read = func(ctx context.Context, pass Pass) error {
		return rows.Read(ctx, names, func(columns []arrow.Array, length int) error {
			return pass.Batch(Batch{Columns: columns, Len: length})
		})
	}
	return t, nil
}
