package table

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A Batch is some rows of Options.Columns. It stays valid, and several
// goroutines may read it at once.
type Batch struct {
	Columns []arrow.Array
	Len     int
	// Kept is the result of the pass's Prefilter, or nil. The cells of other rows may be empty.
	Kept []bool
}

// Bytes returns the memory that the rows take.
func (b Batch) Bytes() int64 {
	var bytes uint64
	for _, values := range b.Columns {
		bytes += values.Data().SizeInBytes()
	}
	return int64(bytes)
}

// checkCells refuses a cell that a line of text could not hold. So many rows came before the batch.
func checkCells(batch Batch, columns []Column, before int64) error {
	if batch.Bytes() <= MaxLine {
		return nil
	}
	for i, values := range batch.Columns {
		for row := range batch.Len {
			if size := (column.Cell{Values: values, Row: row}).Size(); size > MaxLine {
				return fmt.Errorf("row %d: its cell in %q takes %d MiB, and the limit is %d MiB; shorten it, or leave the column out",
					before+int64(row)+1, columns[i].Name, size>>20, MaxLine>>20)
			}
		}
	}
	return nil
}

// buildDictionaries makes an array safe to share. Arrow builds a dictionary's
// values on first use, without a lock.
func buildDictionaries(values arrow.Array) {
	if values == nil || values.Len() == 0 { // it may have no dictionary at all
		return
	}
	switch values := values.(type) {
	case *array.Dictionary:
		buildDictionaries(values.Dictionary())
	case *array.RunEndEncoded:
		buildDictionaries(values.Values())
	case array.ExtensionArray:
		buildDictionaries(values.Storage())
	case array.ListLike:
		buildDictionaries(values.ListValues())
	case *array.Struct:
		for i := range values.NumField() {
			buildDictionaries(values.Field(i))
		}
	}
}

// A batcher gathers the rows of a text list into batches.
type batcher struct {
	pass     Pass
	builders []*array.BinaryBuilder
	rows     int // in all batches
	size     int // of this one
}

func newBatcher(pass Pass, columns int) *batcher {
	b := &batcher{pass: pass}
	for range columns {
		b.builders = append(b.builders, array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary))
	}
	return b
}

// add copies a row, in which a nil cell is a null.
func (b *batcher) add(cells [][]byte) error {
	for i, cell := range cells {
		b.size += len(cell)
		if cell == nil {
			b.builders[i].AppendNull()
		} else {
			b.builders[i].Append(cell)
		}
	}
	b.rows++
	isDue := b.pass.Every > 0 && b.rows%b.pass.Every == 0
	if b.builders[0].Len() == batchRows || b.size > batchBytes || isDue {
		return b.flush()
	}
	return nil
}

func (b *batcher) flush() error {
	batch := Batch{Len: b.builders[0].Len()}
	if batch.Len == 0 {
		return nil
	}
	for _, builder := range b.builders {
		size := builder.DataLen()
		batch.Columns = append(batch.Columns, builder.NewArray())
		builder.Reserve(batch.Len)
		builder.ReserveData(size + size/8)
	}
	b.size = 0
	return b.pass.Batch(batch)
}

// end hands on the last rows, and returns why reading stopped unless that is
// the end of the file.
func (b *batcher) end(stopped error) error {
	if err := b.flush(); err != nil || errors.Is(stopped, io.EOF) {
		return err
	}
	return stopped
}
