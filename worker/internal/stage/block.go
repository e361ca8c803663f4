package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/internal/perceptual"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/textfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

const errBlocked = Rejection(row.CauseBlockedHash)

// newBlock drops the pictures that --block_hashes lists: by their bytes before they
// are decoded, and by their looks after.
func newBlock(s Setup) (*Stage, error) {
	if s.Config.BlockHashes == "" {
		return nil, nil
	}
	list, err := textfile.ParseFile(s.Config.BlockHashes, hashlist.Parse)
	if err != nil {
		return nil, fmt.Errorf("--block_hashes: %w", err)
	}
	algorithms := slices.DeleteFunc(list.Kinds(), func(kind string) bool { return kind == row.PDQColumn })
	stage := &Stage{WholeBody: len(algorithms) > 0, Run: func(_ context.Context, w *Work) error {
		for _, algorithm := range algorithms {
			digest := w.Outcome.Hash
			if algorithm != w.Layout.Hash {
				digest = hashOf(algorithm, w.Body)
			}
			if list.Has(algorithm, digest) {
				return errBlocked
			}
		}
		return nil
	}}
	if slices.Contains(list.Kinds(), row.PDQColumn) {
		blockByLooks(stage, list)
	}
	return stage, nil
}

func blockByLooks(stage *Stage, list *hashlist.List) {
	listed := func(hash string, quality int) bool {
		return quality >= hashlist.MinQuality && list.Has(row.PDQColumn, hash)
	}
	stage.Detail = perceptual.PDQDetail
	if !list.Needs(row.PDQColumn) { // it is most likely all SHA-256, and not worth a second decode
		stage.Detail = perceptual.RoughPDQDetail
	}
	stage.See = func(w *Work, view imaging.View) {
		// The tools that make such lists ignore EXIF's orientation.
		unturned, turned := view.Unturned()
		w.listed = listed(w.pdqOf(view)) || turned && listed(perceptual.PDQ(unturned))
	}
	surelyPDQ := list.Needs(row.PDQColumn) && list.Doubtful("sha256") == 0
	stage.Last = func(w *Work) error {
		switch {
		case w.listed:
			return errBlocked
		case w.pdq == "" && surelyPDQ: // kept bytes that we cannot decode, and so cannot check
			return errors.New(row.CauseDecode) //nolint:staticcheck // a cause, spelled as in img2dataset
		}
		return nil
	}
}
