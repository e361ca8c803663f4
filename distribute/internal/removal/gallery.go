package removal

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"os"
	"runtime"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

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
