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
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Pictures are those of some sources, for a reader that makes no export of them.
type Pictures struct {
	Count  int64
	files  *catalog.Catalog
	shards []shard
}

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
	p := &Pictures{files: catalog.New(ctx, c, storage.NewHub(nil, notify), notify)}
	known := &forms{}
	for _, run := range runsOf(ctx, c.URLList) {
		found, err := surveyRun(ctx, p.files, run, c, known, notify)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("%s holds no picture; see why with the status command", c.URLList[run.first])
		}
		if err != nil {
			p.Close()
			return nil, err
		}
		for _, s := range found {
			p.Count += s.successes
		}
		p.shards = append(p.shards, found...)
	}
	return p, nil
}

// Close frees the listing.
func (p *Pictures) Close() { p.files.Close() }

// Each visits all pictures, from several goroutines and in no order.
func (p *Pictures) Each(ctx context.Context, visit func(Picture) error) error {
	for _, s := range p.shards {
		var err error
		if s.files != nil {
			err = p.eachInFiles(ctx, s.files, visit)
		} else {
			err = export.Explain(eachInShard(ctx, s, visit), s.dataset.Location())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Pictures) eachInFiles(ctx context.Context, source *catalog.Source, visit func(Picture) error) error {
	keyAt := source.Schema.FieldIndices(row.KeyColumn)[0]
	wanted := make([]bool, source.Schema.NumFields())
	wanted[0], wanted[keyAt] = true, true
	return source.Read(ctx, wanted, func(columns []arrow.Array, rows int) error {
		places, err := placesOf(columns[0], rows)
		if err != nil {
			return err
		}
		return p.files.Pictures.Read(ctx, places, func(i int, content place.Content) error {
			defer content.Release()
			folder, err := p.files.Pictures.Folder(places[i].Root)
			if err != nil {
				return err
			}
			picture := Picture{File: folder.Location(places[i].Name), Bytes: content.Bytes}
			if places[i].Kind != place.Picture {
				key, _ := column.Cell{Values: columns[keyAt], Row: i}.Text()
				picture.Key = string(key)
			}
			return visit(picture)
		})
	})
}

func placesOf(spelled arrow.Array, rows int) (places []place.Place, err error) {
	places = make([]place.Place, rows)
	for i := range places {
		text, _ := column.Cell{Values: spelled, Row: i}.Text()
		places[i], err = place.Parse(string(text))
		if err != nil {
			return nil, err
		}
	}
	return places, nil
}

func eachInShard(ctx context.Context, s shard, visit func(Picture) error) error {
	stored, err := s.dataset.Read(ctx, s.Name, false)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // only read
	var pictures []Picture
	for record, err := range stored.Records {
		if err != nil {
			return err
		}
		keys := record.Column(stored.Schema.FieldIndices(row.KeyColumn)[0])
		for i := range keys.Len() {
			o, err := stored.Outcome(len(pictures))
			if err != nil {
				return err
			}
			key, _ := column.Cell{Values: keys, Row: i}.Text()
			pictures = append(pictures, Picture{File: s.dataset.Location(), Key: string(key), Original: image.Pt(o.OriginalWidth, o.OriginalHeight)})
		}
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
