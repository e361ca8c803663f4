package sources

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image"
	"runtime"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Pictures are those of some sources, for a reader that makes no export of them.
type Pictures struct{ survey }

// A Picture has no Bytes if they cannot be read. They are valid only during its visit.
type Picture struct {
	// File is where it lies, or its dataset. Key tells it from others there, if there are any.
	File, Key string
	Bytes     []byte
	// Original is the size that a dataset records for it, or 0.
	Original image.Point
}

// OpenPictures lists the sources that c.URLList names, as Open does. The caller closes the result.
func OpenPictures(ctx context.Context, c config.Config, notify func(string)) (*Pictures, error) {
	p := &Pictures{survey{config: c, notify: notify, catalog: catalog.New(ctx, c, storage.NewHub(nil, notify), notify)}}
	for _, run := range runsOf(ctx, c.URLList) {
		before := len(p.shards)
		err := p.add(ctx, run)
		if err == nil && len(p.shards) == before {
			err = fmt.Errorf("%s holds no picture; see why with the status command", c.URLList[run.first])
		}
		if err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// Count returns how many there are.
func (p *Pictures) Count() int64 { return p.rows }

// Close frees the listing.
func (p *Pictures) Close() { p.catalog.Close() }

// Each visits all pictures, from several goroutines and in no order.
func (p *Pictures) Each(ctx context.Context, visit func(Picture) error) error {
	for _, s := range p.shards {
		var err error
		if s.files != nil {
			err = p.eachInFiles(ctx, s.files, visit)
		} else {
			err = withShard(ctx, s.dataset, s.Name, func(stored *writer.Stored) error {
				return eachInShard(ctx, stored, s.dataset.Location(), visit)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Pictures) eachInFiles(ctx context.Context, files *catalog.Listing, visit func(Picture) error) error {
	wanted := make([]bool, files.Schema.NumFields())
	wanted[catalog.PlaceAt], wanted[catalog.KeyAt] = true, true
	return files.Read(ctx, wanted, func(columns []arrow.Array, _ int) error {
		return p.eachContent(ctx, columns[catalog.PlaceAt], func(i int, at place.Place, content place.Content) error {
			folder, err := p.catalog.Pictures.Folder(at.Root)
			if err != nil {
				return err
			}
			picture := Picture{File: folder.Location(at.Name), Bytes: content.Bytes}
			if at.Kind != place.Picture {
				picture.Key = string(textAt(columns[catalog.KeyAt], i))
			}
			return visit(picture)
		})
	})
}

func eachInShard(ctx context.Context, stored *writer.Stored, location string, visit func(Picture) error) error {
	var pictures []Picture
	err := eachRow(stored.Records, []string{row.KeyColumn}, func(cells []string) error {
		o, err := stored.Outcome(len(pictures))
		pictures = append(pictures, Picture{File: location, Key: cells[0], Original: image.Pt(o.OriginalWidth, o.OriginalHeight)})
		return err
	})
	if err != nil {
		return err
	}
	visitors, running := errgroup.WithContext(ctx)
	visitors.SetLimit(runtime.GOMAXPROCS(0))
	err = stored.EachPicture(func(number int, data []byte, _ writer.Place) error {
		picture := pictures[number]
		picture.Bytes = bytes.Clone(data)
		visitors.Go(func() error { return visit(picture) })
		return running.Err()
	})
	return cmp.Or(visitors.Wait(), err)
}
