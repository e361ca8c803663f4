package removal

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/sources"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// A sketcher turns the pictures of --similar_to into references.
type sketcher struct {
	dataset string
	decoder *likeness.Decoder
	gallery *Gallery // or nil

	mu         sync.Mutex
	references likeness.References
	count      int
	unread     int
	example    string // of those
}

// ReadReferences gives the lists those of their SimilarTo, for a dataset with these options.
// gallery, unless nil, gets them too.
func ReadReferences(ctx context.Context, dataset config.Config, lists *search.Lists, gallery *Gallery, notify func(string)) (err error) {
	c := config.Default() // how the dataset was made says nothing of how to read others
	c.S3Endpoint, c.ScratchDir, c.MaxMemory, c.ImageCol = dataset.S3Endpoint, dataset.ScratchDir, dataset.MaxMemory, lists.ImageCol
	c.EXIFOrientation = dataset.EXIFOrientation
	s := &sketcher{dataset: dataset.OutputFolder, gallery: gallery}
	for _, source := range option.Each(lists.SimilarTo) {
		source, err := storage.Absolute(source)
		if err != nil {
			return err
		}
		if storage.Contains(source, s.dataset) || s.isInDataset(source) || sources.LinkInto(s.dataset, source) != "" {
			return s.overlap(source)
		}
		c.URLList = append(c.URLList, source)
	}
	s.decoder, err = likeness.NewDecoder(c)
	if err != nil {
		return err
	}
	pictures, err := sources.OpenPictures(ctx, c, notify)
	if err != nil {
		return err
	}
	defer pictures.Close()
	if pictures.Count() > likeness.MaxReferences {
		return fmt.Errorf("there are %s pictures, and one remove takes at most %s; give them in parts, as by globs",
			humanize.Comma(pictures.Count()), humanize.Comma(likeness.MaxReferences))
	}
	notify("reading the pictures of --similar_to: " + humanize.Comma(pictures.Count()))
	if err := pictures.Each(ctx, func(p sources.Picture) error { return s.add(ctx, p) }); err != nil {
		return err
	}
	lists.References = &s.references
	if s.unread > 0 {
		lists.Unread = fmt.Sprintf("of the pictures of --similar_to, %d cannot be read, such as %q; mend them, or give an export of that source, which leaves them out", s.unread, s.example)
	}
	return nil
}

func (s *sketcher) isInDataset(location string) bool {
	return storage.Contains(s.dataset, location) || storage.LeadsInto(s.dataset, location)
}

func (s *sketcher) overlap(source string) error {
	return fmt.Errorf("%s overlaps the dataset %s, whose pictures would go for looking like themselves; give a source that lies apart, or --duplicates similar", source, s.dataset)
}

func (s *sketcher) add(ctx context.Context, p sources.Picture) error {
	if s.isInDataset(p.File) { // by a glob or a link
		return s.overlap(p.File)
	}
	name := strings.TrimSpace(storage.Redact(p.File) + " " + p.Key)
	var sketches []likeness.Sketch
	isDecoded := false
	_ = s.decoder.See(ctx, p.Bytes, func(view imaging.View) { // any failure leaves it undecoded
		sketches = likeness.Sketches(view, p.Original)
		isDecoded = true
	})
	s.mu.Lock()
	number := s.count
	s.count++
	s.references.Add(number, sketches...)
	if !isDecoded {
		s.unread++
		s.example = min(cmp.Or(s.example, name), name)
	}
	s.mu.Unlock()
	if s.gallery == nil || !isDecoded {
		return ctx.Err()
	}
	return s.gallery.add(ctx, number, name, p.Bytes)
}
