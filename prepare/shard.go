package prepare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

const shardExtension = ".arrow"

// A ShardReader reads the rows of one shard of a plan.
//
// Its columns are the additional ones, the boxes, "caption", the expected hash,
// "url" and "key", of which only "url" is always there.
type ShardReader struct {
	location string
	file     storage.File
	reader   *ipc.FileReader
	rows     int
}

func (p *Plan) shardName(id int) string {
	return fmt.Sprintf("%s/%0*d%s", shardsDir, p.Manifest().Options.OOMShardCount, id, shardExtension)
}

// OpenShard opens a shard, which the caller closes, and never waits for one.
// The error matches ErrPastEnd if the list has no such shard, and ErrNotYet if a
// running prepare may still write it. A prepare that dies on another machine is
// noticed by calling again for a minute and a half.
func (p *Plan) OpenShard(ctx context.Context, id int) (*ShardReader, error) {
	name := p.shardName(id)
	file, err := p.store.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = p.openMissing(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	s := &ShardReader{location: p.store.Location(name), file: file}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

// openMissing finds out why a shard is not there. A prepare ends its heartbeat
// last, so looking in the opposite order misses nothing.
func (p *Plan) openMissing(ctx context.Context, id int) (storage.File, error) {
	status, err := p.prepareStatus(ctx)
	if err != nil {
		return nil, err
	}
	m, err := p.Refresh(ctx)
	switch {
	case err != nil:
		return nil, err
	case id < m.FirstShard, m.Complete && id >= m.FirstShard+m.Shards:
		return nil, fmt.Errorf("shard %d of %s: %w", id, p.Location(), manifest.ErrPastEnd)
	case status == "":
		return nil, fmt.Errorf("shard %d of %s: %w", id, p.Location(), manifest.ErrNotYet)
	}
	file, err := p.store.Open(ctx, p.shardName(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing and %s; run prepare or download again to write it", p.store.Location(p.shardName(id)), status)
	}
	return file, err
}

// WrittenShards lists the shards that are there now, in order.
func (p *Plan) WrittenShards(ctx context.Context) ([]int, error) {
	ids, err := numbered(ctx, p.store, shardsDir, shardExtension)
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// RemoveShard deletes a shard that is no longer needed, if it is there.
func (p *Plan) RemoveShard(ctx context.Context, id int) error {
	return p.store.Remove(ctx, p.shardName(id))
}

// explain names the shard in an error of Arrow's, or in its panic.
func (s *ShardReader) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("cannot read %s: %w; if it is damaged, delete it and run prepare or download again", s.location, *err)
	}
}

func (s *ShardReader) open() (err error) {
	defer s.explain(&err)
	s.reader, err = ipc.NewFileReader(s.file)
	if err == nil {
		s.rows, err = column.Rows(s.file, s.file.Size())
	}
	return err
}

// Rows returns the number of rows.
func (s *ShardReader) Rows() int { return s.rows }

// Schema returns the columns, which are the same in every shard of a plan.
func (s *ShardReader) Schema() *arrow.Schema { return s.reader.Schema() }

// Records yields the rows from the first on, at most 1,024 at a time. A record
// is valid until the next, unless it is retained.
func (s *ShardReader) Records() iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		left := int64(s.rows)
		for i := 0; left > 0 || i < s.reader.NumRecords(); i++ {
			record, err := s.record(i, left)
			more := yield(record, err)
			if err != nil {
				return
			}
			left -= record.NumRows()
			record.Release()
			if !more {
				return
			}
		}
	}
}

func (s *ShardReader) record(i int, left int64) (record arrow.Record, err error) {
	defer s.explain(&err)
	if i < s.reader.NumRecords() {
		record, err = s.reader.RecordAt(i)
		if err != nil || record.NumRows() <= left {
			return record, err
		}
	}
	return nil, errors.New("its rows are not as many as its footer says")
}

// Close closes the shard's file.
func (s *ShardReader) Close() error { return s.file.Close() }
