package table

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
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

func describeArrowFile(ctx context.Context, open opener, options Options) (t *Table, err error) {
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

func describeArrowStream(source Source, sample io.Reader, options Options) (*Table, error) {
	reader, err := ipc.NewReader(sample, options.arrowOptions()...)
	if err != nil {
		return nil, err
	}
	t, places, err := typed(reader.Schema().Fields(), options)
	t.read = func(ctx context.Context, pass Pass) error {
		in, err := open(ctx, source, pass.Sample)
		if err != nil {
			return err
		}
		defer in.close()
		// A stream ends at its marker, so that the end of the file is never seen.
		reader, err := ipc.NewReader(endless{in}, options.arrowOptions()...)
		if err != nil {
			return err
		}
		return readRecords(ctx, reader.Read, places, pass)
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
