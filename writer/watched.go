package writer

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A watchedFile remembers a failure of the store, which a parser reports no
// differently from nonsense in the file. Only the latter calls for a repair.
type watchedFile struct {
	storage.File
	ctx     context.Context
	dataset *Dataset
	name    string
	failure atomic.Pointer[error]
	// flip is undone in what ReadAt returns.
	flip flip
}

func (d *Dataset) openWatched(ctx context.Context, name string) (*watchedFile, error) {
	file, err := d.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return &watchedFile{File: file, ctx: ctx, dataset: d, name: name}, nil
}

func (f *watchedFile) Read(p []byte) (int, error) {
	return f.watch(func() (int, error) { return f.File.Read(p) })
}

func (f *watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 { // a damaged footer asks for this
		return 0, io.EOF
	}
	n, err := f.watch(func() (int, error) { return f.File.ReadAt(p, offset) })
	f.flip.undo(p[:n], offset)
	return n, err
}

func (f *watchedFile) watch(read func() (int, error)) (n int, err error) {
	err = f.ctx.Err()
	if err == nil {
		n, err = read()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		failure := err
		f.failure.Store(&failure)
	}
	return n, err
}

// explain turns a parser's error into the store's, or else into ErrDamaged.
func (f *watchedFile) explain(err error) error {
	if err == nil {
		return nil
	}
	if failure := f.failure.Load(); failure != nil {
		return storage.Explain("read", f.dataset.store.Location(f.name), *failure)
	}
	return f.dataset.damaged(f.name, err)
}
