// Package sources reads what an export starts from as one list: the successful rows
// of datasets, and those that package catalog finds in other sources.
package sources

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/catalog"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker/looks"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A shard is one of a dataset's that has successes, or all of a source that is no dataset.
type shard struct {
	export.Shard
	dataset   *writer.Dataset // or else
	files     *catalog.Listing
	successes int64
	form      *form
	keyCol    string
	part      *manifest.Manifest // that made it, if that is on record
}

// A survey gathers the shards of the sources.
type survey struct {
	config  config.Config
	notify  func(string)
	catalog *catalog.Catalog
	shards  []shard
	rows    int64

	mu     sync.Mutex
	shared []*form // one of each, since most shards are alike
}

// add takes in one source.
func (s *survey) add(ctx context.Context, r run) error {
	find := s.surveyFiles
	if r.count == 1 && isDataset(ctx, s.config.URLList[r.first], s.config.S3Endpoint) {
		find = s.surveyDataset
	}
	found, err := find(ctx, r)
	for _, shard := range found {
		s.rows += shard.successes
	}
	s.shards = append(s.shards, found...)
	return err
}

// Open looks at all of the sources that c.URLList names, and refuses what cannot be
// exported. It returns their rows, and c with the options that follow from them.
// prefixes is what KeyPrefixes returns.
func Open(ctx context.Context, c config.Config, prefixes []string, hub *storage.Hub, notify func(string)) (_ *export.Table, _ config.Config, err error) {
	s := &survey{config: c, notify: notify, catalog: catalog.New(ctx, c, hub, notify)}
	defer func() {
		if err != nil {
			s.catalog.Close()
		}
	}()
	runs := runsOf(ctx, c.URLList)
	for _, run := range runs {
		if err := s.add(ctx, run); err != nil {
			return nil, c, err
		}
	}
	if len(s.shards) == 0 {
		return nil, c, fmt.Errorf("there is no picture to export in %s; see why with the status command", nameOf(c.URLList))
	}
	looker, err := looks.New(c)
	if err != nil {
		return nil, c, err
	}
	m := merge(s.shards, c, looker.Columns())
	if err := m.checkGeometry(ctx, s.shards, c); err != nil {
		return nil, c, err
	}
	c, err = m.deriveOptions(c, prefixes == nil)
	if err != nil {
		return nil, c, err
	}
	r := &reader{survey: s, merged: m, asked: looker, filters: filtersOf(c.PictureOptions), prefixes: prefixes}
	t := m.table()
	t.Name, t.Datasets, t.Rows = nameOf(c.URLList), len(runs), s.rows
	t.Export.KeyPrefixes = prefixes
	t.Export.Origin = s.origin()
	t.Filtered = len(r.filters) > 0
	t.Read, t.Dropped = r.read, r.dropped
	t.Hub, t.Close = hub, s.catalog.Close
	hash := xxh3.NewSeed(uint64(t.Datasets))
	for _, shard := range s.shards {
		if prefixes != nil {
			t.Export.KeyCol = cmp.Or(t.Export.KeyCol, shard.keyCol)
		}
		fmt.Fprintln(hash, shard.Shard)
	}
	t.Fingerprint = fmt.Sprintf("%016x", hash.Sum64())
	return t, c, checkSimilar(c, t.Rows)
}

// origin returns how the pictures of all the shards were made, for the export's card.
func (s *survey) origin() (origin manifest.Origin) {
	for i, shard := range s.shards {
		switch {
		case shard.files != nil:
			return manifest.Origin{Unknown: "some pictures came from files, and not from URLs"}
		case shard.part == nil:
			return manifest.Unrecorded
		case i == 0 || shard.part != s.shards[i-1].part:
			origin = origin.With(manifest.OriginOf(*shard.part))
		}
	}
	return origin
}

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

// nameOf stays short where a shell has expanded a glob.
func nameOf(locations []string) string {
	const most = 5
	if len(locations) > most {
		return fmt.Sprintf("%s and %d more", locations[0], len(locations)-1)
	}
	return strings.Join(locations, ", ")
}
