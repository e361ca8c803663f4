package place

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// streamsAtOnce is few, since each may hold a Parquet page of pictures.
const streamsAtOnce = 2

// A stream is a file that can be read only forwards: a compressed tar, or a table.
type stream interface {
	// reaches reports whether a Place.At is still to come.
	reaches(at int64) bool
	read(ctx context.Context, t *task, i int) error
	close()
}

// A keptStream is where a Read ended, as the next shard mostly goes on from there.
type keptStream struct {
	File
	stream
}

func (k *keptStream) drop() {
	if k != nil {
		k.close()
	}
}

// readStream opens a stream with the Reader's context, since that outlives the task.
func (t *task) readStream(ctx context.Context, open func(context.Context, table.FileIn) (stream, error)) error {
	if err := t.streams.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.streams.Release(1)
	if t.open == nil {
		opened, err := open(t.ctx, table.FileIn{Folder: t.folder, Path: t.Name})
		if err != nil {
			return t.blame(err)
		}
		t.open = &keptStream{t.File, opened}
	}
	for _, i := range t.wanted {
		if err := t.open.read(ctx, t, i); err != nil {
			return err
		}
	}
	if t.isLast {
		t.open = t.kept.Swap(t.open)
	}
	return nil
}

// Forward lets a stream seek, to places that are still to come.
type Forward struct {
	io.Reader
	offset int64
}

func (f *Forward) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	f.offset += int64(n)
	return n, err
}

// Seek cannot count from the end.
func (f *Forward) Seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekStart {
		offset -= f.offset
	}
	_, err := io.CopyN(io.Discard, f, offset)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return f.offset, err
}

type tarStream struct {
	Forward
	stop func()
}

func (t *task) openPackedTar(ctx context.Context, file table.FileIn) (stream, error) {
	content, err := table.Unpack(ctx, file)
	return &tarStream{Forward{Reader: content}, content.Close}, err
}

func (s *tarStream) reaches(at int64) bool { return at >= s.offset }
func (s *tarStream) close()                { s.stop() }

func (s *tarStream) read(ctx context.Context, t *task, i int) error {
	if _, err := s.Seek(t.places[i].At, io.SeekStart); err != nil {
		return t.blame(err)
	}
	return t.readPicture(ctx, i, s, t.places[i].Size)
}

type tableStream struct {
	form column.Form
	next func() (table.Batch, error, bool)
	stop func()

	batch  table.Batch
	first  int64 // the number of its first row
	wanted int64
}

func (t *task) openTable(ctx context.Context, file table.FileIn) (stream, error) {
	rows, err := table.Describe(ctx, file, TableOptions(t.config))
	if err != nil {
		return nil, err
	}
	s := &tableStream{form: rows.Form}
	s.next, s.stop = iter.Pull2(func(yield func(table.Batch, error) bool) {
		err := rows.Read(ctx, table.Pass{Skip: s.skip, Batch: func(batch table.Batch) error {
			if !yield(batch, nil) {
				return context.Canceled
			}
			return nil
		}})
		if err == nil {
			err = errors.New("it has fewer rows than when the export was planned; export again with --incremental_mode overwrite")
		}
		yield(table.Batch{}, err)
	})
	return s, nil
}

func (s *tableStream) reaches(at int64) bool { return at >= s.first }
func (s *tableStream) close()                { s.stop() }

func (s *tableStream) skip(rows int64) bool {
	if s.first+rows > s.wanted {
		return false
	}
	s.first += rows
	return true
}

func (s *tableStream) read(ctx context.Context, t *task, i int) (err error) {
	s.wanted = t.places[i].At
	for s.wanted >= s.first+int64(s.batch.Len) {
		s.first += int64(s.batch.Len)
		s.batch, err, _ = s.next()
		if err != nil {
			return t.blame(err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	picture := ContentOf(column.Cell{Values: s.batch.Columns[0], Row: int(s.wanted - s.first), Form: s.form})
	switch {
	case len(picture.Bytes) == 0:
		picture = Content{Cause: row.CauseEmptyCell}
	case int64(len(picture.Bytes)) > t.config.MaxBytes:
		picture = Content{Cause: row.CauseTooLarge}
	}
	return t.visit(i, picture)
}
