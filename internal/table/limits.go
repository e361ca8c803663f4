package table

import (
	"cmp"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/system/memlimit"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A Parquet page and an Arrow batch are decompressed whole, so their sizes are checked
// first, and their cells' afterwards. The first edition has no such limits.

// maxPage holds the 1,024 rows that pyarrow puts in a page, at 256 KiB each.
const maxPage = 256 << 20

func (o Options) pageLimit() int64 {
	if o.FirstEdition {
		return math.MaxInt64
	}
	if o.Pictures {
		return max(maxPage, cmp.Or(o.Memory, memlimit.Detect())/8)
	}
	return maxPage
}

// arrowOptions goes by the memory there is, since pyarrow writes a table of any size as one batch.
func (o Options) arrowOptions() []ipc.Option {
	options := []ipc.Option{ipc.WithEnsureNativeEndian(true)}
	if o.FirstEdition {
		return options
	}
	// A batch is held as read and as decoded, beside the one before it.
	limit := cmp.Or(o.Memory, memlimit.Detect()) / 3
	return append(options, ipc.WithAllocator(boundedAllocator{memory.DefaultAllocator, limit}))
}

// A boundedAllocator panics with a largeBatch, as an allocator has no other way to fail.
type boundedAllocator struct {
	memory.Allocator
	limit int64
}

func (a boundedAllocator) Allocate(size int) []byte {
	if int64(size) > a.limit {
		panic(largeBatch{int64(size), a.limit})
	}
	return a.Allocator.Allocate(size)
}

type largeBatch struct{ size, limit int64 }

func (e largeBatch) Error() string {
	return fmt.Sprintf("a record batch takes %d MiB or more, and the limit is a third of the memory, %d MiB; save the list in smaller batches (max_chunksize in pyarrow) "+
		"and with no cell over %d MiB, or allow more memory (--max_memory)", e.size>>20, e.limit>>20, MaxLine>>20)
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
