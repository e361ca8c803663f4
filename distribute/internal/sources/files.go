package sources

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A run is the locations of one source.
type run struct{ first, count int }

// runsOf takes files that follow each other for one source, since that is what a shell makes of a glob.
func runsOf(ctx context.Context, locations []string) (runs []run) {
	wasFile := false
	for i, location := range locations {
		isFile := catalog.IsFile(ctx, location)
		if !isFile || !wasFile {
			runs = append(runs, run{first: i})
		}
		runs[len(runs)-1].count++
		wasFile = isFile
	}
	return runs
}

// isDataset reports whether a location has a stats file or our _job. Trouble in finding out
// counts as yes, so that no dataset passes for mere tars.
func isDataset(ctx context.Context, location, s3Endpoint string) bool {
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil { // as on the Hub
		return false
	}
	info, err := store.Stat(ctx, "")
	if err != nil || !info.IsDir {
		return false
	}
	if _, err := store.Stat(ctx, job.Folder); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	dataset, err := writer.Open(ctx, location, s3Endpoint)
	if err != nil {
		return true
	}
	done, _, err := job.DoneShards(ctx, dataset)
	return err != nil || !done.Empty()
}

// surveyFiles returns a source that is no dataset as one shard, with the columns that a
// download would give it.
func surveyFiles(ctx context.Context, files *catalog.Catalog, r run, c config.Config, notify func(string)) ([]shard, error) {
	source, err := files.Open(ctx, r.first, r.count)
	if err != nil {
		return nil, err
	}
	name := nameOf(c.URLList[r.first : r.first+r.count])
	if source.HasGroups {
		notify(name + " has samples of several pictures, so all are saved as KEY.0.jpg, KEY.1.jpg and so on; to take one of each, name its extension with --image_col")
	}
	const manyShards = 10
	if c.Shuffle && source.IsSequential && source.Rows > manyShards*int64(c.NumberSamplePerShard) {
		notify("--shuffle reads most of " + name + " for each new shard; it is quicker to export it in order, and to shuffle that")
	}
	layout := shardfile.Layout{EncodeFormat: "jpg", KeepExtension: true, EXIF: true, Hash: "sha256"}
	if len(source.Formats) == 1 && slices.Contains([]string{"png", "webp"}, source.Formats[0]) {
		layout.EncodeFormat = source.Formats[0]
	}
	return []shard{{
		Shard: export.Shard{Dataset: r.first, State: source.Fingerprint}, files: source, successes: source.Rows, keyCol: row.KeyColumn,
		form: &form{layout: layout, schema: source.Schema, places: map[string]int{}, files: source},
	}}, nil
}

// readFiles reads the pictures too, if rows are chosen by what only those can tell.
func (r *reader) readFiles(ctx context.Context, s shard, columns []string, send func([]arrow.Array, int) error) error {
	wanted, measures := make([]bool, s.form.schema.NumFields()), len(r.filters) > 0 || r.look != nil
	for _, name := range slices.Concat(columns, []string{row.KeyColumn, export.PlaceColumn}) {
		at, isOwn := s.form.places[name]
		if isOwn {
			wanted[at] = true
		} else if !strings.HasPrefix(name, export.Prefix) && r.isOutcome(name) {
			measures = true
		}
	}
	b := &batch{shard: s}
	return s.files.Read(ctx, wanted, func(leading []arrow.Array, length int) error {
		b.advance(leading, length)
		outcomes := slices.Repeat([]writer.Outcome{{Status: writer.Success}}, length)
		if measures {
			if err := r.measure(ctx, leading[s.form.places[export.PlaceColumn]], outcomes); err != nil {
				return err
			}
		}
		if err := r.choose(b, outcomes); err != nil {
			return err
		}
		return r.sendKept(b, columns, send)
	})
}

// measure decodes no pixel, unless there is a look.
func (r *reader) measure(ctx context.Context, spelled arrow.Array, outcomes []writer.Outcome) error {
	places, err := placesOf(spelled, len(outcomes))
	if err != nil {
		return err
	}
	return r.pictures.Read(ctx, places, func(i int, content place.Content) error {
		defer content.Release()
		if content.Cause != "" {
			return nil
		}
		picture := content.Bytes
		o, header, sum := &outcomes[i], imaging.Measure(picture, r.config.EXIFOrientation), sha256.Sum256(picture)
		if r.look.lacks(o) {
			if err := r.look.fill(ctx, o, picture); err != nil {
				return err
			}
		}
		o.OriginalWidth, o.OriginalHeight = header.OriginalWidth, header.OriginalHeight
		o.Width, o.Height = o.OriginalWidth, o.OriginalHeight
		o.Hash = hex.EncodeToString(sum[:])
		o.EXIF = imaging.EXIF(picture)
		return nil
	})
}
