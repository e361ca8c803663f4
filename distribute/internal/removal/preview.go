package removal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"os"
	"runtime"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/preview"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// preview counts the changes of a dry run, and writes them down if the request names a place.
func (s *decision) preview(ctx context.Context) error {
	if s.lists.Preview == "" {
		return s.eachShard(func(int, []change) error { return nil })
	}
	page, err := preview.New(ctx, s.lists.Preview)
	if err != nil {
		return fmt.Errorf("%w; give --preview a name in a folder that can be written, or None", err)
	}
	defer page.Abort()
	// The copy that stays of equal ones may go itself, as one of similar ones.
	replaced := map[place]place{}
	err = s.eachShard(func(_ int, changes []change) error {
		for _, c := range changes {
			found, err := s.rows.find(c.place, false)
			entry := preview.Entry{Key: found.Key, Cause: c.cause}
			if c.was == search.Stored {
				entry.Read = func() (row.Outcome, error) { return s.rows.picture(uint64(c.place)) }
			}
			if c.hasCopy {
				replaced[c.place] = c.kept
				entry.Kept = func() (string, row.Outcome, error) { return s.lastCopy(c.place, replaced) }
			}
			isNewLeak := c.cause == s.lists.CauseText(row.CauseRemovedSimilar) && !c.recorded
			if isNewLeak && s.Gallery != nil {
				entry.Kept = func() (string, row.Outcome, error) { return s.Gallery.show(found.Reference) }
			}
			if err := errors.Join(err, page.Add(entry)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return page.Close()
}

func (s *decision) lastCopy(p place, replaced map[place]place) (string, row.Outcome, error) {
	for next, goes := replaced[p]; goes; next, goes = replaced[p] {
		p = next
	}
	found, findErr := s.rows.find(p, false)
	o, err := s.rows.picture(uint64(p))
	return found.Key, o, errors.Join(findErr, err)
}

// A Gallery keeps thumbnails for a preview in a scratch file, as a source may be slow to read twice.
// It is safe for concurrent use.
type Gallery struct {
	shrink *imaging.Processor
	file   *os.File

	mu     sync.Mutex
	size   int64
	thumbs map[int]thumb
}

type thumb struct {
	name     string
	offset   int64
	size     int
	original image.Point
}

// NewGallery returns one that the caller closes.
func NewGallery(c config.Config) (*Gallery, error) {
	shrink, err := imaging.New(imaging.Options{
		Mode: "keep_ratio_largest", Size: 224, OnlyIfBigger: true, Upscale: "area", Downscale: "area", Format: "jpg", Quality: 75,
		Orient: c.EXIFOrientation, MaxPixels: c.MaxPixels, Threads: runtime.GOMAXPROCS(0),
	})
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(c.ScratchDir, "img2dataset-go-")
	if err != nil {
		return nil, fmt.Errorf("%w; give --scratch_dir a folder that can be written", err)
	}
	return &Gallery{shrink: shrink, file: file, thumbs: map[int]thumb{}}, os.Remove(file.Name()) // so no kill leaves it behind
}

// Close frees the file.
func (g *Gallery) Close() { _ = g.file.Close() } // only scratch

func (g *Gallery) add(ctx context.Context, number int, name string, picture []byte) error {
	small, _ := g.shrink.Process(ctx, nil, picture, nil) // failing that, the page has only its name
	g.mu.Lock()
	defer g.mu.Unlock()
	g.thumbs[number] = thumb{name, g.size, len(small.Data), image.Pt(small.OriginalWidth, small.OriginalHeight)}
	g.size += int64(len(small.Data))
	_, err := g.file.Write(small.Data)
	return cmp.Or(err, ctx.Err())
}

// show is for when all have been added.
func (g *Gallery) show(number int) (string, row.Outcome, error) {
	t := g.thumbs[number]
	o := row.Outcome{Image: make([]byte, t.size), OriginalWidth: t.original.X, OriginalHeight: t.original.Y}
	_, err := g.file.ReadAt(o.Image, t.offset)
	return t.name, o, err
}
