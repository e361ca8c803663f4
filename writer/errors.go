package writer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

var (
	// ErrSuperseded means that another attempt has finished this pass of the
	// shard, or a later one. The shard is done.
	ErrSuperseded = errors.New("another worker has finished the shard")
	// ErrDataMissing means that a done shard's pictures or rows are not in the
	// dataset, as when its tar was moved away.
	ErrDataMissing = errors.New("the shard's data is not in the dataset")
	// ErrDamaged means that a file can be read but is not what was written.
	ErrDamaged = shardfile.ErrDamaged
)

// IsDamagedOrMissing reports whether an error tells of the state of a shard, and not of a
// failure to read it: a file is damaged or moved away, or the shard is not done.
func IsDamagedOrMissing(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrDataMissing) || errors.Is(err, fs.ErrNotExist)
}

// storeError passes on any other error.
func storeError(err error) error {
	if IsDamagedOrMissing(err) {
		return nil
	}
	return err
}

// damaged returns an error that matches ErrDamaged.
func (d *Dataset) damaged(name string, cause error) error {
	return fmt.Errorf("%s is %w: %w", d.store.Location(name), ErrDamaged, cause)
}

// missing turns the lack of a done shard's file into ErrDataMissing.
func (d *Dataset) missing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing: %w", d.store.Location(name), ErrDataMissing)
	}
	return err
}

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
