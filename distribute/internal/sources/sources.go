// Package sources reads what an export starts from as one list: the successful rows
// of datasets, and those that package catalog finds in other sources.
package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker/looks"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// surveyors is how many shards are looked at at once, to hide a store's latency.
const surveyors = 16

// A shard is one of a dataset's that has successes, or all of a source that is no dataset.
type shard struct {
	export.Shard
	dataset   *writer.Dataset // or else
	files     *catalog.Source
	successes int64
	form      *form
	keyCol    string              // of its dataset
	parts     []manifest.Manifest // likewise

	byImg2dataset bool
}

// Open looks at all of the sources that c.URLList names, and refuses what cannot be
// exported. It returns their rows, and c with the options that follow from them.
// prefixes is what KeyPrefixes returns.
func Open(ctx context.Context, c config.Config, prefixes []string, hub *storage.Hub, notify func(string)) (_ *export.Table, _ config.Config, err error) {
	files := catalog.New(ctx, c, hub, notify)
	defer func() {
		if err != nil {
			files.Close()
		}
	}()
	var shards []shard
	known := &forms{}
	runs := runsOf(ctx, c.URLList)
	for _, run := range runs {
		found, err := surveyRun(ctx, files, run, c, known, notify)
		if err != nil {
			return nil, c, err
		}
		shards = append(shards, found...)
	}
	name := nameOf(c.URLList)
	if len(shards) == 0 {
		return nil, c, fmt.Errorf("there is no picture to export in %s; see why with the status command", name)
	}
	looker, err := looks.New(c)
	if err != nil {
		return nil, c, err
	}
	m := merge(shards, c, looker.Columns())
	if err := m.checkGeometry(ctx, shards, c); err != nil {
		return nil, c, err
	}
	c, err = m.settle(c, prefixes == nil)
	if err != nil {
		return nil, c, err
	}
	r := &reader{merged: m, shards: shards, filters: filtersOf(c.PictureOptions), prefixes: prefixes, pictures: files.Pictures, config: c, notify: notify}
	t := m.table()
	t.Name = name
	t.Export.KeyPrefixes = prefixes
	t.Export.Origin = originOf(shards)
	t.Datasets = len(runs)
	t.Filtered = len(r.filters) > 0
	t.Read, t.Dropped = r.read, r.dropped
	t.Hub, t.Close = hub, files.Close
	hash := xxh3.NewSeed(uint64(t.Datasets))
	for _, s := range shards {
		t.Rows += s.successes
		if prefixes != nil {
			t.Export.KeyCol = cmp.Or(t.Export.KeyCol, s.keyCol)
		}
		fmt.Fprintln(hash, s.Shard)
	}
	t.Fingerprint = fmt.Sprintf("%016x", hash.Sum64())
	return t, c, checkSimilar(c, t.Rows)
}

// nameOf stays short where a shell has expanded a glob.
func nameOf(locations []string) string {
	const most = 5
	if len(locations) > most {
		return fmt.Sprintf("%s and %d more", locations[0], len(locations)-1)
	}
	return strings.Join(locations, ", ")
}

func surveyRun(ctx context.Context, files *catalog.Catalog, r run, c config.Config, known *forms, notify func(string)) ([]shard, error) {
	if location := c.URLList[r.first]; r.count == 1 && isDataset(ctx, location, c.S3Endpoint) {
		return survey(ctx, r.first, location, c.S3Endpoint, known, notify)
	}
	return surveyFiles(ctx, files, r, c, notify)
}

// survey returns the shards of one dataset, in order.
func survey(ctx context.Context, place int, location, s3Endpoint string, known *forms, notify func(string)) ([]shard, error) {
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil {
		return nil, err
	}
	dataset, err := writer.Open(ctx, location, s3Endpoint)
	if err != nil {
		return nil, err
	}
	state := job.New(store)
	parts, err := state.Parts(ctx)
	if err != nil {
		return nil, err
	}
	done, digits, err := finishedShards(ctx, state, parts, dataset, notify)
	if err != nil {
		return nil, err
	}
	shards := make([]shard, 0, done.Len())
	for id := range done.All() {
		shards = append(shards, shard{Shard: export.Shard{Dataset: place, Name: writer.ShardName{ID: id, Digits: digits}}, dataset: dataset, keyCol: manifest.KeyCol(parts), parts: parts})
	}
	failures := make([]error, len(shards))
	var group errgroup.Group
	group.SetLimit(surveyors)
	for i := range shards {
		group.Go(func() error {
			failures[i] = shards[i].look(ctx, known)
			return nil
		})
	}
	_ = group.Wait() // the errors are in failures

	var moved shardset.Set
	var fruitful []shard
	for i, s := range shards {
		switch err := failures[i]; {
		case errors.Is(err, writer.ErrDataMissing):
			moved.Add(s.Name.ID)
		case err != nil:
			return nil, export.Explain(err, location)
		case s.successes > 0:
			fruitful = append(fruitful, s)
		}
	}
	if !moved.Empty() {
		return nil, fmt.Errorf("%s lacks the data of %s, which was moved away or never saved; move it back, or fetch it again: %s",
			location, moved.Named(), hint.In(store).Command("verify", "--repair"))
	}
	return fruitful, nil
}

func (s *shard) look(ctx context.Context, known *forms) error {
	stats, err := s.dataset.Stats(ctx, s.Name.ID, s.Name.Digits)
	if err != nil {
		return err
	}
	if shardfile.FormatOf(stats.Layout.Format).StatsOnly {
		return fmt.Errorf("%s has the dummy format, which keeps no pictures; download it again in another --output_format", s.dataset.Location())
	}
	if stats.Successes == 0 {
		return nil
	}
	stored, err := s.dataset.Read(ctx, s.Name, false)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // only read
	s.State = export.StateOf(stored.Stats)
	s.successes = int64(stored.Stats.Successes)
	s.byImg2dataset = shardfile.ByImg2dataset(stats)
	s.form = known.of(stored)
	return stored.FindData()
}
