package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

const errBlocked = Rejection(row.CauseBlockedHash)

// newBlock drops the pictures that --block_hashes lists: by their bytes before they
// are decoded, and by their looks after.
func newBlock(s Setup) (*Stage, error) {
	if s.Config.BlockHashes == "" {
		return nil, nil
	}
	lists, err := hashlist.Read(s.Config.BlockHashes)
	if err != nil {
		return nil, fmt.Errorf("--block_hashes: %w", err)
	}
	var kinds []string
	for _, list := range lists {
		kinds = append(kinds, list.Kinds()...)
	}
	slices.Sort(kinds)
	byLooks := slices.Contains(kinds, row.PDQColumn)
	algorithms := slices.DeleteFunc(slices.Compact(kinds), func(kind string) bool { return kind == row.PDQColumn })
	stage := &Stage{WholeBody: len(algorithms) > 0, Run: func(_ context.Context, w *Work) error {
		for _, algorithm := range algorithms {
			digest := w.Outcome.Hash
			if algorithm != w.Layout.Hash {
				digest = hashOf(algorithm, w.Body)
			}
			if anyHas(lists, algorithm, digest) {
				return errBlocked
			}
		}
		return nil
	}}
	if byLooks {
		blockByLooks(stage, lists)
	}
	return stage, nil
}

func anyHas(lists []*hashlist.List, kind, hash string) bool {
	return slices.ContainsFunc(lists, func(list *hashlist.List) bool { return list.Has(kind, hash) })
}

func blockByLooks(stage *Stage, lists []*hashlist.List) {
	listed := func(hash string, quality int) bool {
		return quality >= hashlist.MinQuality && anyHas(lists, row.PDQColumn, hash)
	}
	stage.Detail = perceptual.RoughPDQDetail // what is most likely all SHA-256 is not worth a second decode
	surelyPDQ := false
	for _, list := range lists {
		if list.Needs(row.PDQColumn) {
			stage.Detail = perceptual.PDQDetail
			surelyPDQ = surelyPDQ || list.Doubtful("sha256") == 0
		}
	}
	stage.See = func(w *Work, view imaging.View) {
		// The tools that make such lists ignore EXIF's orientation.
		unturned, turned := view.Unturned()
		w.listed = listed(w.pdqOf(view))
		if turned && !w.listed {
			w.listed = listed(perceptual.PDQ(unturned))
		}
	}
	stage.Last = func(w *Work) error {
		switch {
		case w.listed:
			return errBlocked
		case w.pdq == "" && surelyPDQ: // kept bytes that we cannot decode, and so cannot check
			return errors.New(row.CauseDecode) //nolint:staticcheck // a cause, worded as in img2dataset
		}
		return nil
	}
}
