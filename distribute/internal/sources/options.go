package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// deriveOptions sets the options that follow from the sources. manifest.Adjust lists the same.
func (m *merged) deriveOptions(c config.Config, isFirstEdition bool) (_ config.Config, err error) {
	if c.ImageCol != "" && m.types[export.PlaceColumn] == nil {
		return c, errors.New("--image_col is for tables and tars, and every source is a dataset; leave it out")
	}
	c.GroupRows, err = m.isGrouped(c.GroupRows)
	if err != nil {
		return c, err
	}
	c.MetadataOptions = config.MetadataOptions{
		ExtractEXIF: m.outcome.EXIF, ComputeHash: cmp.Or(m.outcome.Hash, "None"), SaveResponseDetails: m.outcome.ResponseDetails,
		PerceptualHash: c.PerceptualHash, Measure: c.Measure, SaveGeometry: c.SaveGeometry || m.isOutcome(row.TransformColumn),
	}
	if c.CaptionCol == "" && m.types[row.CaptionColumn] != nil {
		c.CaptionCol = row.CaptionColumn
		if c.Join != "" && !isFirstEdition {
			c.CaptionCol = "list." + row.CaptionColumn // the table may have one too
		}
	}
	if !c.DisableAllReencoding {
		return c, nil
	}
	c.EncodeFormat = m.forms[0].layout.EncodeFormat
	severalNames := false
	for _, f := range m.forms {
		c.KeepExtension = c.KeepExtension || f.layout.KeepExtension || f.layout.EncodeFormat != c.EncodeFormat
		severalNames = severalNames || f.hasSeveralFormats || f.layout.EncodeFormat != c.EncodeFormat
	}
	if severalNames && shardfile.FormatOf(c.OutputFormat).OneName {
		return c, fmt.Errorf("the sources' pictures may be of several formats, and --output_format %s saves all under one name; give --encode_format %s --skip_reencode to convert those that differ",
			c.OutputFormat, c.EncodeFormat)
	}
	return c.WithDependentDefaults(func(name string) bool { return name != "encode_quality" }), nil
}

// isGrouped reports whether the export is grouped, as it is unasked if any source is.
func (m *merged) isGrouped(asked bool) (bool, error) {
	lacksPositions := slices.ContainsFunc(m.forms, func(f *form) bool {
		_, has := f.places[export.PositionColumn]
		return !has
	})
	hasGroups := slices.ContainsFunc(m.forms, func(f *form) bool { return f.hasGroups })
	switch {
	case hasGroups && lacksPositions:
		return false, errors.New("some sources have samples of several pictures, as from --group_rows, and some are plain; export each kind into a folder of its own")
	case asked && lacksPositions:
		return false, errors.New("--group_rows cannot join the samples of a plain source; leave it out, or download the list with it")
	}
	return hasGroups || asked, nil
}

// checkGeometry refuses --save_geometry if no source has a transform, and the first
// dataset's first pictures are not the files that were downloaded.
func (m *merged) checkGeometry(ctx context.Context, shards []shard, c config.Config) error {
	first := slices.IndexFunc(shards, func(s shard) bool { return s.dataset != nil })
	if !c.SaveGeometry || m.isOutcome(row.TransformColumn) || first < 0 {
		return nil
	}
	s := shards[first]
	err := withShard(ctx, s.dataset, s.Name, func(stored *writer.Stored) error {
		const enough = 100
		for number, seen := 0, 0; number < stored.Rows && seen < enough; number++ {
			o, err := stored.OutcomeWithImage(number)
			switch {
			case err != nil:
				return err
			case o.Status != writer.Success:
				continue
			case !row.IsOriginal(o, o.Image):
				return fmt.Errorf("--save_geometry: %s does not record how its pictures were turned, cropped or padded, so the way from the originals is unknown; make it again with --save_geometry, or leave that out",
					s.dataset.Location())
			}
			seen++
		}
		return nil
	})
	if err == nil && c.DisableAllReencoding {
		return errors.New("--save_geometry has nothing to tell of pictures that keep their bytes unseen; give a picture option such as --image_size, or leave it out")
	}
	return err
}

// checkSimilar refuses the sources that --split_by similar cannot take.
func checkSimilar(c config.Config, rows int64) error {
	switch {
	case c.SplitBy != config.SplitBySimilar:
	case c.GroupRows:
		return errors.New("--split_by similar cannot compare samples of several pictures; give it a column")
	case rows > similar.MaxClustered:
		return fmt.Errorf("--split_by similar takes at most %d million pictures, and the sources have %d; run remove --duplicates similar on them, and split without it", similar.MaxClustered/1_000_000, rows)
	}
	return nil
}
