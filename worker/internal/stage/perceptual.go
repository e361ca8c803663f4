package stage

import (
	"image"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
)

// newPHash fills the phash column.
func newPHash(s Setup) (*Stage, error) {
	if !slices.Contains(s.Config.PerceptualHash, row.PHashColumn) {
		return nil, nil
	}
	return &Stage{
		Columns: []row.Column{{Name: row.PHashColumn, Type: row.String}},
		Detail:  perceptual.PHashDetail,
		See: func(w *Work, view imaging.View) {
			w.Outcome.Set(row.PHashColumn, perceptual.PHash(view))
		},
	}, nil
}

// newPDQ fills the pdq and pdq_quality columns.
func newPDQ(s Setup) (*Stage, error) {
	if !slices.Contains(s.Config.PerceptualHash, row.PDQColumn) {
		return nil, nil
	}
	return &Stage{
		Columns: []row.Column{{Name: row.PDQColumn, Type: row.String}, {Name: row.PDQQualityColumn, Type: row.Int64}},
		Detail:  perceptual.PDQDetail,
		See: func(w *Work, view imaging.View) {
			hash, quality := w.pdqOf(view)
			w.Outcome.Set(row.PDQColumn, hash)
			// With no quality, remove does not take the hash of a stored picture for its original's.
			mayHaveFaded := w.Known.OriginalWidth > 0 && quality < hashlist.MinQuality
			if !mayHaveFaded && likeness.LossOf(view, w.knownOriginal()) == likeness.NoLoss {
				w.Outcome.Set(row.PDQQualityColumn, int64(quality))
			}
		},
	}, nil
}

// pdqOf hashes the row's picture once, for the column and for the block list.
func (w *Work) pdqOf(view imaging.View) (hash string, quality int) {
	if w.pdq == "" {
		w.pdq, w.pdqQuality = perceptual.PDQ(likeness.Restored(view, w.knownOriginal()))
	}
	return w.pdq, w.pdqQuality
}

// knownOriginal is 0 unless the body is a stored picture.
func (w *Work) knownOriginal() image.Point {
	return image.Pt(w.Known.OriginalWidth, w.Known.OriginalHeight)
}
