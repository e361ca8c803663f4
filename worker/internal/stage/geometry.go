package stage

import (
	"context"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// newBucket fills the bucket column with the picture's shape.
func newBucket(s Setup) (*Stage, error) {
	if !config.MakesBuckets(s.Config) {
		return nil, nil
	}
	return &Stage{Columns: []row.Column{{Name: row.BucketColumn, Type: row.String}}, Run: func(_ context.Context, w *Work) error {
		w.Outcome.Set(row.BucketColumn, fmt.Sprint(w.picture.Width, "x", w.picture.Height))
		return nil
	}}, nil
}

// newTransform fills the transform column. That of a stored picture goes on from its dataset's.
func newTransform(s Setup) (*Stage, error) {
	if !s.Config.SaveGeometry {
		return nil, nil
	}
	return &Stage{Columns: []row.Column{{Name: row.TransformColumn, Type: row.Floats}}, Run: func(_ context.Context, w *Work) error {
		before := w.picture.Turn
		known, _ := w.Known.Columns[row.TransformColumn].([]float64)
		switch {
		case w.picture.Width == 0: // the bytes were kept unseen
			return nil
		case len(known) == len(before):
			before = imaging.Transform(known)
		case !row.IsOriginal(w.Known, w.Body): // a download has changed it, and did not say how
			return nil
		}
		whole := before.Then(w.picture.Fit)
		w.Outcome.Set(row.TransformColumn, whole[:])
		return nil
	}}, nil
}
