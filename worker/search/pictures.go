package search

import (
	"bytes"
	"context"
	"errors"
	"image"
	"slices"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

const cannotCompare = "moved away, so that its pictures cannot be compared; bring them back"

// An inspection is a sample, with what its stored picture showed.
type inspection struct {
	Row
	needsPDQ bool
	// isDecoded is false if nothing had to be seen, too. failed says that the file is not at fault.
	isDecoded, failed bool
	pdqs              []string
	loss              likeness.Loss
	hasReference      bool
}

// checkPictures reads them whole where the metadata may not tell what is there: it may lack a hash,
// the copy that stays must be sound, and an earlier version may have come back from a backup.
func (r *shardReader) checkPictures(ctx context.Context, shard *writer.Stored) error {
	mayBeOutdated := shard.Stats.Pass > 1 || shard.Stats.FormatVersion == 0
	samples, err := r.samplesToRead(r.SeeksCopies() || r.References != nil || mayBeOutdated)
	if err != nil {
		return err
	}
	err = shard.CheckDataSize()
	if err == nil && samples != nil {
		err = r.seeAll(ctx, shard, samples)
	}
	switch {
	case errors.Is(err, writer.ErrDataMissing):
		r.found.Moved = true
		if r.Duplicates == Similar || r.References != nil {
			r.addGap(cannotCompare)
		}
	case errors.Is(err, writer.ErrDamaged):
		r.found.Damaged = true
		r.addGap(Damaged)
	default:
		return err
	}
	clear(r.inspections) // what they showed cannot be trusted
	return nil
}

// samplesToRead returns all, or else those that lack a PDQ hash which is needed. It is nil if the pictures need no reading.
func (r *shardReader) samplesToRead(all bool) (samples []Row, err error) {
	if all {
		samples = []Row{}
	} else if !r.matcher.listsPDQ() {
		return nil, nil
	}
	for number, err := range r.cursor.Rows() {
		if err != nil {
			return nil, err
		}
		needsPDQ := r.matcher.listsPDQ() && !r.matcher.hasHashOf(row.PDQColumn)
		isWanted := all || needsPDQ
		if isWanted && r.cursor.Outcome.Status == row.Success {
			samples = append(samples, r.describe())
			r.inspections[number] = inspection{needsPDQ: needsPDQ}
		}
	}
	return samples, nil
}

// seeAll decodes each picture once, if the request has any question for it. It uses all cores,
// which a dataset of few shards would otherwise leave idle.
func (r *shardReader) seeAll(ctx context.Context, shard *writer.Stored, samples []Row) error {
	var decoders sync.WaitGroup
	var seen []*inspection
	err := Locate(shard, samples, func(located *Row, picture []byte) error {
		s := &inspection{Row: *located, needsPDQ: r.inspections[located.Number].needsPDQ}
		seen = append(seen, s)
		if r.needsPHash(s) || s.needsPDQ || r.CountsSimilar() || r.References != nil {
			own := bytes.Clone(picture)
			r.decoding <- struct{}{}
			decoders.Go(func() {
				defer func() { <-r.decoding }()
				s.failed = r.decoder.See(ctx, own, func(view imaging.View) { r.see(s, view) }) != nil
			})
		}
		return ctx.Err()
	})
	decoders.Wait()
	for _, s := range seen {
		r.inspections[s.Number] = *s
	}
	return err
}

func (r *shardReader) needsPHash(s *inspection) bool { return r.Duplicates == Similar && s.Look == "" }

func (r *shardReader) see(s *inspection, view imaging.View) {
	content := likeness.WithoutBorder(view, s.OriginalWidth, s.OriginalHeight)
	if r.needsPHash(s) {
		s.Look = perceptual.PHash(content)
	}
	if r.CountsSimilar() {
		s.Steady = likeness.Steady(content)
	}
	if s.needsPDQ {
		s.pdqs = likeness.PDQs(view, s.original())
		s.loss = r.lossOf(view, content, s.original())
	}
	if r.References != nil {
		s.Reference, s.hasReference = r.References.Find(view, s.original())
	}
	s.isDecoded = true
}

// lossOf adds what only the dataset's options tell.
func (r *shardReader) lossOf(view, content imaging.View, original image.Point) likeness.Loss {
	blurs := func(c config.Config) bool { return c.BBoxCol != "" }
	crops := func(c config.Config) bool { return c.ResizeMode == "center_crop" || c.ResizeMode == "bucket" }
	switch {
	case slices.ContainsFunc(r.steps, blurs):
		return likeness.Blurred
	case slices.ContainsFunc(r.steps, crops):
		return likeness.LossOf(view, original) // what looks like a border is a plain background
	}
	return likeness.LossOf(content, original)
}

// noteUndecoded is for a sample that stays.
func (r *shardReader) noteUndecoded(seen inspection) {
	if seen.failed && r.Duplicates == Similar {
		r.addGap("some pictures cannot be decoded, and were compared only byte for byte")
	}
	if !seen.isDecoded && r.References != nil {
		r.addGap("samples that cannot be decoded, which --similar_to needs; an export with --skip_reencode leaves them out")
	}
}
