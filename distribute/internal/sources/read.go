package sources

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/worker/looks"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A reader gives the rows of all the sources' shards.
type reader struct {
	*survey
	*merged
	// asked fills the columns that the options ask for.
	asked    *looks.Looker
	filters  []*filter
	prefixes []string // of each source's keys, or nil
	similar  []int64  // export.SimilarColumn, once it is needed
	// last is the row that sampleOf saw last.
	last struct {
		sample, position int64
		key, location    []byte
	}
}

// A filter judges a picture by its original size, as it would have in the download.
// It acts while rows are planned, so that shards stay full.
type filter struct {
	flag    string
	drops   func(short, long float64) bool
	dropped int64
}

func filtersOf(p config.PictureOptions) []*filter {
	var filters []*filter
	if p.MinImageSize > 0 {
		filters = append(filters, &filter{flag: "min_image_size", drops: func(short, _ float64) bool { return short < float64(p.MinImageSize) }})
	}
	if p.MaxImageArea > 0 && !math.IsInf(p.MaxImageArea, 1) {
		filters = append(filters, &filter{flag: "max_image_area", drops: func(short, long float64) bool { return short*long > p.MaxImageArea }})
	}
	if !math.IsInf(p.MaxAspectRatio, 1) {
		filters = append(filters, &filter{flag: "max_aspect_ratio", drops: func(short, long float64) bool { return long/short > p.MaxAspectRatio }})
	}
	return filters
}

func (r *reader) dropped() (counts []manifest.Dropped) {
	for _, f := range r.filters {
		counts = append(counts, manifest.Dropped{Step: f.flag, Rows: f.dropped})
	}
	return counts
}

func (r *reader) read(ctx context.Context, columns []string, send func([]arrow.Array, int) error) (err error) {
	if slices.Contains(columns, export.SimilarColumn) && r.similar == nil {
		r.similar, err = r.findSimilar(ctx)
		if err != nil {
			return err
		}
	}
	s := &scan{reader: r, columns: columns, send: send, looker: r.asked}
	for _, c := range r.asked.Columns() {
		if slices.Contains(columns, c.Name) {
			s.toDecode = append(s.toDecode, c.Name)
		}
	}
	return s.run(ctx)
}

// A scan is one pass over the rows.
type scan struct {
	*reader
	columns []string
	send    func([]arrow.Array, int) error
	sent    int // rows

	// Rows are chosen by the columns toDecode, which looker fills where a source lacks them.
	// What it finds goes into the plan, so the values that are saved are those that were tested.
	looker    *looks.Looker
	toDecode  []string
	announced sync.Once

	// The batch at hand: its shard, the number of its first row there, and its rows that are exported.
	shard    shard
	first    int
	kept     []int32
	outcomes []writer.Outcome // of the kept
	samples  []int64          // likewise
}

func (s *scan) run(ctx context.Context) (err error) {
	for _, f := range s.filters {
		f.dropped = 0
	}
	for _, shard := range s.shards {
		s.shard, s.first = shard, 0
		if shard.files != nil {
			err = s.readFiles(ctx)
		} else {
			err = withShard(ctx, shard.dataset, shard.Name, func(stored *writer.Stored) error { return s.readStored(ctx, stored) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) mustDecode(o *writer.Outcome) bool {
	return o.Status == writer.Success && slices.ContainsFunc(s.toDecode, func(name string) bool { return o.Columns[name] == nil })
}

func (s *scan) decode(ctx context.Context, o *writer.Outcome, picture []byte) error {
	s.announced.Do(func() {
		s.notify("decoding the pictures on this machine, to choose rows by " + strings.Join(s.toDecode, ", ") +
			"; for a large source it is quicker to export it with that column first, and to choose from the result")
	})
	return s.looker.Fill(ctx, o, picture)
}

// sendBatch takes the next rows of the shard, and sends those that are exported.
func (s *scan) sendBatch(leading []arrow.Array, outcomes []writer.Outcome) error {
	defer func() { s.first += len(outcomes) }()
	if err := s.choose(leading, outcomes); err != nil || len(s.kept) == 0 {
		return err
	}
	if s.similar != nil && s.sent+len(s.kept) > len(s.similar) {
		return errors.New("pictures were changed while they were read for --split_by similar; export again with --incremental_mode overwrite")
	}
	arrays := make([]arrow.Array, len(s.columns))
	for i, name := range s.columns {
		arrays[i] = s.column(leading, name)
	}
	s.sent += len(s.kept)
	return s.send(arrays, len(s.kept))
}

func (s *scan) choose(leading []arrow.Array, outcomes []writer.Outcome) error {
	s.kept, s.outcomes, s.samples = s.kept[:0], s.outcomes[:0], s.samples[:0]
	for i, o := range outcomes {
		sample := s.sampleOf(leading, i)
		if o.Status != writer.Success {
			continue
		}
		short, long := min(o.OriginalWidth, o.OriginalHeight), max(o.OriginalWidth, o.OriginalHeight)
		if short == 0 && len(s.filters) > 0 && s.shard.dataset != nil {
			return fmt.Errorf("--%s needs the pictures' sizes, which shard %d of %s does not record; export it with --skip_reencode, which measures them, and filter that",
				s.filters[0].flag, s.shard.Name.ID, s.shard.dataset.Location())
		}
		// A file that has no size is broken, and its row is to say so.
		at := slices.IndexFunc(s.filters, func(f *filter) bool { return short > 0 && f.drops(float64(short), float64(long)) })
		if at >= 0 {
			s.filters[at].dropped++
			continue
		}
		s.kept = append(s.kept, int32(i))
		s.outcomes = append(s.outcomes, o)
		s.samples = append(s.samples, sample)
	}
	return nil
}
