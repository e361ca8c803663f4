package pictures

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

const (
	// A window is the pictures that are read together: at most so many, or so many bytes.
	windowPictures, windowBytes = 1024, 4 << 20
	// Neighbours in a file share a read of up to runBytes, if no more than gapBytes lie
	// between them, as their captions and metadata do.
	runBytes, gapBytes = 1 << 20, 16 << 10
)

type place struct {
	shard *wantedShard
	entry
}

// A Reader gives the pictures of a List. It reads one window ahead of its caller.
type Reader struct {
	ctx            context.Context
	cancel         context.CancelFunc
	output         storage.Store
	places         []place
	current, ahead *window
}

// Read finds the list's pictures. The caller closes the Reader.
func (l *List) Read(ctx context.Context) (*Reader, error) {
	r := &Reader{output: l.sources.output, places: make([]place, l.length), current: &window{}, ahead: &window{}}
	// An index may be of use to another list, so it is not given up when this one fails.
	err := l.eachShard(ctx, func(failed context.Context, shard *wantedShard) error {
		if err := failed.Err(); err != nil {
			return err
		}
		return l.sources.locate(ctx, shard, r.places)
	})
	if err != nil {
		return nil, err
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r, nil
}

// Picture returns the one at a position in the list, which is valid until the next
// call. It is quickest in order.
func (r *Reader) Picture(position int) ([]byte, error) {
	if !r.current.holds(position) {
		r.ahead.loading.Wait()
		if !r.ahead.holds(position) {
			r.load(r.ahead, position)
			r.ahead.loading.Wait()
		}
		r.current, r.ahead = r.ahead, r.current
		r.load(r.ahead, r.current.end)
	}
	if r.current.err != nil {
		return nil, r.current.err
	}
	return r.current.pictures[position-r.current.first], nil
}

// Close ends the reading ahead.
func (r *Reader) Close() {
	r.cancel()
	r.ahead.loading.Wait()
}

type window struct {
	first, end int // positions
	runs       []run
	buffer     []byte
	pictures   [][]byte

	loading sync.WaitGroup
	err     error
}

func (w *window) holds(position int) bool { return w.first <= position && position < w.end }

// A run is one read, of pictures that follow one another both in the list and in a file.
type run struct {
	first, end int // positions
	at, size   int // in the window's buffer
}

// load starts filling a window from a position on.
func (r *Reader) load(w *window, first int) {
	w.first, w.end = first, first
	w.runs = w.runs[:0]
	size := 0
	for w.end < len(r.places) && w.end-first < windowPictures && size < windowBytes {
		next := r.runFrom(w.end, min(first+windowPictures, len(r.places)))
		next.at = size
		size += next.size
		w.end = next.end
		w.runs = append(w.runs, next)
	}
	w.buffer = slices.Grow(w.buffer[:0], size)[:size]
	w.pictures = slices.Grow(w.pictures[:0], w.end-first)[:w.end-first]
	w.loading.Go(func() {
		w.err = inParallel(r.ctx, len(w.runs), func(ctx context.Context, i int) error { return r.readRun(ctx, w, w.runs[i]) })
	})
}

func (r *Reader) runFrom(first, limit int) run {
	start := r.places[first]
	next := run{first: first, end: first + 1, size: int(start.size)}
	for next.end < limit && next.size < runBytes && start.holder != named {
		p := r.places[next.end]
		gap := p.offset - start.offset - int64(next.size)
		if p.shard != start.shard || p.holder != start.holder || gap < 0 || gap > gapBytes {
			break
		}
		next.size += int(gap) + int(p.size)
		next.end++
	}
	return next
}

func (r *Reader) readRun(ctx context.Context, w *window, run run) error {
	start := r.places[run.first]
	if start.shard == nil { // they were skipped
		return nil
	}
	store, name, offset, err := r.fileOf(ctx, start)
	if err != nil {
		return err
	}
	data := w.buffer[run.at : run.at+run.size]
	err = store.ReadRange(ctx, name, offset, data)
	isDamaged := errors.Is(err, io.ErrUnexpectedEOF)
	for position := run.first; position < run.end && err == nil; position++ {
		p := r.places[position]
		picture := data[p.offset-start.offset:][:p.size]
		w.pictures[position-w.first] = picture
		isDamaged = isDamaged || checksum(picture) != p.checksum
	}
	if isDamaged {
		r.dropIndex(ctx, start.shard)
		err = fmt.Errorf("%s is %w: a picture in it is not what it was when the shard was checked", store.Location(name), writer.ErrDamaged)
	}
	if err != nil {
		return start.shard.blame(ctx, err)
	}
	return nil
}

// dropIndex has the next run check the shard anew, as the fault may be the index's.
func (r *Reader) dropIndex(ctx context.Context, shard *wantedShard) {
	_ = r.output.Remove(ctx, shard.indexName()) // the caller has an error to report already
}

func (r *Reader) fileOf(ctx context.Context, p place) (store storage.Store, name string, offset int64, err error) {
	switch p.holder {
	case inExtras:
		return r.output, p.shard.extrasName(), p.offset, nil
	case named:
		name := make([]byte, p.nameSize)
		err := r.output.ReadRange(ctx, p.shard.extrasName(), p.offset, name)
		return p.shard.store, string(name), 0, err
	case inTar, inTFRecord, inParquet:
		return p.shard.store, p.shard.Name.String() + suffixes[p.holder], p.offset, nil
	}
	r.dropIndex(ctx, p.shard)
	return nil, "", 0, fmt.Errorf("%s lacks a picture that the plan has; run the export again", r.output.Location(p.shard.indexName()))
}
