package place

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const (
	// readersAtOnce hides the round trips of a file server or an object store.
	readersAtOnce = 32
	// tarPictures are read in one go, so that several readers can share a tar.
	tarPictures = 256
	// heldBytes bounds the pictures that are read and not yet passed on.
	heldBytes = 64 << 20
)

// A Reader reads the files of an export's sources. It is safe for concurrent use.
type Reader struct {
	ctx     context.Context
	config  config.Config
	options storage.Options
	budget  *semaphore.Weighted
	streams *semaphore.Weighted
	kept    atomic.Pointer[keptStream]
	folders sync.Map // by Root
}

// NewReader contacts nothing. It reads until ctx ends, and must be closed.
func NewReader(ctx context.Context, c config.Config, hub *storage.Hub) *Reader {
	return &Reader{
		ctx: ctx, config: c, options: storage.Options{S3Endpoint: c.S3Endpoint, Hub: hub},
		budget: semaphore.NewWeighted(heldBytes), streams: semaphore.NewWeighted(streamsAtOnce),
	}
}

// Close frees the file that was left open for a later Read, which may still come.
func (r *Reader) Close() { r.kept.Swap(nil).drop() }

// Folder opens a root, once.
func (r *Reader) Folder(root Root) (storage.Folder, error) {
	if root.Source < 0 || root.Source >= len(r.config.URLList) {
		return nil, fmt.Errorf("the plan has %d sources, and a row of source %d", len(r.config.URLList), root.Source)
	}
	open, _ := r.folders.LoadOrStore(root, sync.OnceValues(func() (storage.Folder, error) {
		return storage.OpenFolder(root.Location(r.config.URLList), r.options)
	}))
	return open.(func() (storage.Folder, error))()
}

// A Visitor gets what lies at places[i], which it may keep.
type Visitor func(i int, picture Content) error

// Read visits the pictures at some places, from several goroutines. It goes in the order of
// the files, whatever that of the places. An error is no fault of any one picture.
func (r *Reader) Read(ctx context.Context, places []Place, visit Visitor) error {
	order := make([]int, len(places))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := &places[i], &places[j]
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Name, b.Name), cmp.Compare(a.At, b.At))
	})
	kept := r.kept.Swap(nil)
	readers, failed := errgroup.WithContext(ctx)
	readers.SetLimit(readersAtOnce)
	for len(order) > 0 && failed.Err() == nil {
		first, count := places[order[0]], 1
		for count < len(order) && places[order[count]].File == first.File {
			count++
		}
		if first.Kind == Tar {
			count = min(count, tarPictures)
		}
		t := &task{Reader: r, File: first.File, places: places, wanted: order[:count], visit: visit}
		order = order[count:]
		t.isLast = len(order) == 0
		if kept != nil && kept.File == first.File && kept.reaches(first.At) {
			t.open, kept = kept, nil
		}
		readers.Go(func() error { return t.run(failed) })
	}
	kept.drop()
	return cmp.Or(readers.Wait(), ctx.Err())
}

// A task reads some pictures of one file, in rising order.
type task struct {
	*Reader
	File
	folder storage.Folder
	places []Place
	wanted []int
	visit  Visitor
	open   *keptStream
	isLast bool // of its Read
}

func (t *task) run(ctx context.Context) (err error) {
	defer func() { t.open.drop() }()
	t.folder, err = t.Folder(t.Root)
	if err != nil {
		return err
	}
	if t.Kind == Picture {
		return t.readOwnFile(ctx)
	}
	file, err := t.folder.Open(ctx, t.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return gone(err)
	}
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	state, err := StateOf(file)
	switch {
	case err != nil:
		return t.blame(err)
	case state != t.State:
		return fmt.Errorf("%s has changed since the export was planned; export again with --incremental_mode overwrite", t.folder.Location(t.Name))
	case t.Kind == PackedTar:
		return t.readStream(ctx, t.openPackedTar)
	case t.Kind != Tar:
		return t.readStream(ctx, t.openTable)
	}
	for _, i := range t.wanted {
		if err := t.readPicture(ctx, i, io.NewSectionReader(file, t.places[i].At, t.places[i].Size), t.places[i].Size); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) blame(err error) error {
	return fmt.Errorf("%s: %w", t.folder.Location(t.Name), err)
}

func gone(err error) error {
	return fmt.Errorf("%w; it was there when the export was planned, so move it back and run the export again", err)
}

// readOwnFile fails the row for what is wrong with that file alone. If its folder is
// gone too, it is more likely that a disk is not mounted.
func (t *task) readOwnFile(ctx context.Context) error {
	i := t.wanted[0]
	file, err := t.folder.Open(ctx, t.Name)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := t.folder.Stat(ctx, path.Dir(t.Name)); err != nil {
			return gone(err)
		}
		return t.visit(i, Content{Cause: row.CauseBadFile})
	}
	isDenied := errors.Is(err, fs.ErrPermission) && storage.IsLocal(t.folder.Location(""))
	if isDenied || errors.Is(err, storage.ErrIrregular) {
		return t.visit(i, Content{Cause: row.CauseBadFile})
	}
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	return t.readPicture(ctx, i, file, file.Size())
}

// readPicture reads one of a known size, and visits it.
func (t *task) readPicture(ctx context.Context, i int, content io.Reader, size int64) error {
	if size < 0 {
		return t.visit(i, Content{Cause: row.CauseBadFile})
	}
	if size > t.config.MaxBytes {
		return t.visit(i, Content{Cause: row.CauseTooLarge})
	}
	if err := t.budget.Acquire(ctx, min(size, heldBytes)); err != nil {
		return err
	}
	defer t.budget.Release(min(size, heldBytes))
	picture := newContent(int(size))
	if _, err := io.ReadFull(content, picture.Bytes); err != nil {
		return t.blame(err)
	}
	return t.visit(i, picture)
}
