package writer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// Stored is a done shard, open for reading. Its Layout, Schema, Records and
// Outcome fit a Shard, and committing them at a higher pass gives the same bytes.
// It is safe for concurrent use, and is quickest when read in row order.
type Stored struct {
	// Stats are counted from the rows if the stats file is damaged.
	Stats Stats
	// Layout is inferred from the files for a shard of img2dataset's.
	Layout shardfile.Layout
	Rows   int
	// Schema has the leading columns, and always ends with the key.
	Schema *arrow.Schema
	// Records yields the rows in the order of the list, any number of times.
	Records iter.Seq2[arrow.Record, error]

	ctx        context.Context
	dataset    *Dataset
	name       ShardName
	withImages bool

	file *parquetFile
	// Places in the file of the columns of Schema, and of the outcome's fields.
	leading  []int
	outcomes map[int]row.Column
	// order gives each row's place in the file; nil means its own number.
	order []int32

	mu      sync.Mutex
	cache   groupCache
	samples sampleReader // nil until a picture is wanted
}

// Read opens a done shard, ours or img2dataset's, having finished any swap of it
// that was cut short. Reads of the shard end with ctx. The caller closes it.
//
// With withImages, outcomes carry their pictures, and the shard is first checked
// as by Verify, so that no damage is copied under a new checksum.
//
// The error matches fs.ErrNotExist if the shard is not done, ErrDataMissing if
// a file that is needed was moved away or the format is dummy, and ErrDamaged
// if the shard needs a repair.
func (d *Dataset) Read(ctx context.Context, name ShardName, withImages bool) (*Stored, error) {
	stats, err := d.settledStats(ctx, name)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	if withImages {
		if err := d.checkFile(ctx, metadataName(name), stats); err != nil {
			return nil, err
		}
	}
	s, err := d.openStored(ctx, name, stats)
	if err != nil {
		return nil, err
	}
	if withImages {
		if err := s.checkSamples(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.withImages = withImages
	return s, nil
}

// openStored takes the zero Stats for those of a damaged file.
func (d *Dataset) openStored(ctx context.Context, name ShardName, stats Stats) (*Stored, error) {
	if traits(stats.Layout).StatsOnly {
		return nil, fmt.Errorf("shard %s of %s has the dummy format: %w", name, d.Location(), ErrDataMissing)
	}
	file, err := d.openParquet(ctx, metadataName(name))
	if err != nil {
		return nil, d.missing(metadataName(name), err)
	}
	s, err := d.newStored(ctx, name, stats, file)
	if err == nil && stats.Pass == 0 {
		err = file.checkStart()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// newStored returns what it has found out even with an error.
func (d *Dataset) newStored(ctx context.Context, name ShardName, stats Stats, file *parquetFile) (*Stored, error) {
	s := &Stored{
		Stats: stats, Layout: stats.Layout, Rows: file.rows(),
		ctx: ctx, dataset: d, name: name, file: file, cache: groupCache{file: file},
	}
	s.Records = s.records
	if stats.FormatVersion > 0 {
		return s, s.mapColumns()
	}
	return s, s.infer()
}

// Outcome returns what became of a row. Its Image is valid until the next call.
func (s *Stored) Outcome(row int) (Outcome, error) { return s.outcome(row, s.withImages) }

// OutcomeWithImage is Outcome as if the shard had been read with images, but
// without the check of the whole shard. It suits a look at a few early rows.
func (s *Stored) OutcomeWithImage(row int) (Outcome, error) { return s.outcome(row, true) }

func (s *Stored) outcome(row int, withImage bool) (Outcome, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, key, err := s.metadata(row)
	if err != nil || !withImage || o.Status != Success {
		return o, err
	}
	sample, err := s.sample(row, key)
	if err != nil {
		return Outcome{}, err
	}
	o.Image, o.Extension = sample.picture, sample.extension
	return o, nil
}

// Close releases the shard's files.
func (s *Stored) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.closeSamples(), s.file.Close())
}

// ReadRows is Read without the pictures, for packages that cannot name a Stored.
func (d *Dataset) ReadRows(ctx context.Context, name ShardName) (shardfile.Rows, error) {
	stored, err := d.Read(ctx, name, false)
	if err != nil {
		return shardfile.Rows{}, err
	}
	return shardfile.Rows{Count: stored.Rows, Stats: stored.Stats, Layout: stored.Layout, Records: stored.Records, Close: stored.Close}, nil
}
