package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// planGeometry leaves out the sources' buckets if the pictures get other shapes. Their transform
// stays, as a worker goes on from it.
func (m *merged) planGeometry(c config.Config) {
	if c.ResizeMode != "no" && !c.DisableAllReencoding {
		m.outcome.Stages = slices.DeleteFunc(m.outcome.Stages, func(c row.Column) bool { return c.Name == row.BucketColumn })
	}
	if config.MakesBuckets(c) {
		m.made = append(m.made, row.Column{Name: row.BucketColumn, Type: row.String})
	}
	if c.SaveGeometry && !m.isOutcome(row.TransformColumn) {
		m.made = append(m.made, row.Column{Name: row.TransformColumn, Type: row.Floats})
	}
}

// checkGeometry refuses --save_geometry if no source has a transform, and the first
// dataset's first pictures are not the files that were downloaded.
func (m *merged) checkGeometry(ctx context.Context, shards []shard, c config.Config) error {
	first := slices.IndexFunc(shards, func(s shard) bool { return s.dataset != nil })
	if !c.SaveGeometry || m.isOutcome(row.TransformColumn) || first < 0 {
		return nil
	}
	s := shards[first]
	stored, err := s.dataset.Read(ctx, s.Name, false)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // only read
	const enough = 100
	for number, seen := 0, 0; number < stored.Rows && seen < enough; number++ {
		o, err := stored.OutcomeWithImage(number)
		switch {
		case err != nil:
			return export.Explain(err, s.dataset.Location())
		case o.Status != writer.Success:
			continue
		case !row.IsOriginal(o, o.Image):
			return fmt.Errorf("--save_geometry: %s does not record how its pictures were turned, cropped or padded, so the way from the originals is unknown; make it again with --save_geometry, or leave that out",
				s.dataset.Location())
		}
		seen++
	}
	if c.DisableAllReencoding {
		return errors.New("--save_geometry has nothing to tell of pictures that keep their bytes unseen; give a picture option such as --image_size, or leave it out")
	}
	return nil
}
