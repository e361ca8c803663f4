package table

import (
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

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
	if b.builders[0].Len() == batchRows || b.size > batchBytes || b.pass.Every > 0 && b.rows%b.pass.Every == 0 {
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
