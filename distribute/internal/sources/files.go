package sources

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// surveyFiles returns a source that is no dataset as one shard, with the columns that a
// download would give it.
func (s *survey) surveyFiles(ctx context.Context, r run) ([]shard, error) {
	files, err := s.catalog.Open(ctx, r.first, r.count)
	if err != nil {
		return nil, err
	}
	name := nameOf(s.config.URLList[r.first : r.first+r.count])
	if files.HasGroups {
		s.notify(name + " has samples of several pictures, so all are saved as KEY.0.jpg, KEY.1.jpg and so on; to take one of each, name its extension with --image_col")
	}
	const manyShards = 10
	if s.config.Shuffle && files.IsSequential && files.Rows > manyShards*int64(s.config.NumberSamplePerShard) {
		s.notify("--shuffle reads most of " + name + " for each new shard; it is quicker to export it in order, and to shuffle that")
	}
	f := &form{
		layout: shardfile.Layout{EncodeFormat: "jpg", KeepExtension: true, EXIF: true, Hash: "sha256"},
		schema: files.Schema, isFiles: true, redundant: files.Redundant, hasGroups: files.HasGroups,
	}
	if len(files.Formats) == 1 && slices.Contains([]string{"png", "webp"}, files.Formats[0]) {
		f.layout.EncodeFormat = files.Formats[0]
	}
	f.hasSeveralFormats = !slices.Equal(files.Formats, []string{f.layout.EncodeFormat})
	whole := export.Shard{Dataset: r.first, State: files.Fingerprint}
	return []shard{{Shard: whole, files: files, successes: files.Rows, form: f, keyCol: row.KeyColumn}}, nil
}

// readFiles reads the pictures too, if rows are chosen by what only those can tell.
func (s *scan) readFiles(ctx context.Context) error {
	wanted, measures := make([]bool, s.shard.form.schema.NumFields()), len(s.filters) > 0 || s.toDecode != nil
	wanted[catalog.PlaceAt], wanted[catalog.KeyAt] = true, true
	for _, name := range s.columns {
		if at, isOwn := s.shard.form.places[name]; isOwn {
			wanted[at] = true
		} else if !strings.HasPrefix(name, export.Prefix) && s.isOutcome(name) {
			measures = true
		}
	}
	return s.shard.files.Read(ctx, wanted, func(leading []arrow.Array, length int) error {
		outcomes := slices.Repeat([]writer.Outcome{{Status: writer.Success}}, length)
		if measures {
			err := s.eachContent(ctx, leading[catalog.PlaceAt], func(i int, _ place.Place, content place.Content) error {
				return s.measure(ctx, &outcomes[i], content)
			})
			if err != nil {
				return err
			}
		}
		return s.sendBatch(leading, outcomes)
	})
}

// measure decodes no pixel, unless a column needs that.
func (s *scan) measure(ctx context.Context, o *writer.Outcome, content place.Content) error {
	if content.Cause != "" {
		return nil
	}
	if s.mustDecode(o) {
		if err := s.decode(ctx, o, content.Bytes); err != nil {
			return err
		}
	}
	header, sum := imaging.Measure(content.Bytes, s.config.EXIFOrientation), sha256.Sum256(content.Bytes)
	o.OriginalWidth, o.OriginalHeight = header.OriginalWidth, header.OriginalHeight
	o.Width, o.Height = o.OriginalWidth, o.OriginalHeight
	o.Hash = hex.EncodeToString(sum[:])
	o.EXIF = imaging.EXIF(content.Bytes)
	return nil
}

// eachContent visits what lies at the places of an export.PlaceColumn, from several goroutines.
func (s *survey) eachContent(ctx context.Context, texts arrow.Array, visit func(int, place.Place, place.Content) error) (err error) {
	places := make([]place.Place, texts.Len())
	for i := range places {
		places[i], err = place.Parse(string(textAt(texts, i)))
		if err != nil {
			return err
		}
	}
	return s.catalog.Pictures.Read(ctx, places, func(i int, content place.Content) error {
		defer content.Release()
		return visit(i, places[i], content)
	})
}
