package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/system/memlimit"
)

// withArrowFile opens a file, reads its footer and hands it to use.
func withArrowFile(ctx context.Context, open opener, options Options, use func(*ipc.FileReader) error) error {
	file, err := open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	reader, err := ipc.NewFileReader(file, options.arrowOptions()...)
	if err != nil {
		return fmt.Errorf("the file is cut off or damaged (%w); fetch or copy it again", err)
	}
	return use(reader)
}

func describeArrowFile(ctx context.Context, in *input, options Options) (t *Table, err error) {
	open := in.opener()
	err = withArrowFile(ctx, open, options, func(reader *ipc.FileReader) error {
		var places []int
		t, places, err = typed(reader.Schema().Fields(), options)
		if err != nil {
			return err
		}
		t.read = func(ctx context.Context, pass Pass) error {
			return withArrowFile(ctx, open, options, func(reader *ipc.FileReader) error { return readRecords(ctx, reader.Read, places, pass) })
		}
		t.Empty = reader.NumRecords() == 0
		if reader.NumRecords() > 1 { // a lone batch may be huge
			first, err := reader.Record(0)
			if err != nil {
				return err
			}
			t.Rows = first.NumRows() * int64(reader.NumRecords())
		}
		return nil
	})
	return t, err
}

func describeArrowStream(_ context.Context, sample *input, options Options) (*Table, error) {
	reader, err := ipc.NewReader(sample, options.arrowOptions()...)
	if err != nil {
		return nil, err
	}
	file := sample.file
	t, places, err := typed(reader.Schema().Fields(), options)
	t.read = func(ctx context.Context, pass Pass) error {
		return withInput(ctx, file, pass.Sample, func(in *input) error {
			// A stream ends at its marker, so that the end of the file is never seen.
			reader, err := ipc.NewReader(endless{in}, options.arrowOptions()...)
			if err != nil {
				return err
			}
			return readRecords(ctx, reader.Read, places, pass)
		})
	}
	return t, err
}

// endless takes the end of its input for a cut.
type endless struct{ io.Reader }

func (e endless) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errCutOff
	}
	return n, err
}

func readRecords(ctx context.Context, next func() (arrow.Record, error), places []int, pass Pass) error {
	for ctx.Err() == nil {
		record, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if errors.Is(err, errCutOff) {
			return errCutOff
		} else if err != nil {
			return err
		}
		batch := Batch{Len: int(record.NumRows())}
		for _, place := range places {
			record.Column(place).Retain() // and left to the garbage collector
			batch.Columns = append(batch.Columns, record.Column(place))
		}
		if err := pass.Batch(batch); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// arrowOptions bounds a batch, which is decompressed whole, but not in the first edition. It goes
// by the memory there is, since pyarrow writes a table of any size as one batch.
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
