// Package spotcheck looks at a bounded part of a dataset, spread evenly over its
// shards, for what would surprise someone who trains on it.
package spotcheck

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/parquetfix"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Hashes are cheap to read. An extension takes reading its picture.
const (
	hashShards, hashRows           = 64, 100_000
	extensionShards, extensionRows = 4, 2000
)

// Findings is what Look saw.
type Findings struct {
	// Samples counts those whose hashes were compared, and MostCopies those of the
	// most frequent picture. CopyKey is the key of one of these.
	Samples, MostCopies int64
	CopyKey             string
	// Extensions has those of the pictures, if they were stored under their own.
	Extensions map[string]bool
}

type checker struct {
	store   storage.Store
	dataset *writer.Dataset
	done    shardset.Set
	digits  int

	mu     sync.Mutex
	copies map[uint64]int32
	found  Findings
}

// Look passes over shards that cannot be read.
func Look(ctx context.Context, location, s3Endpoint string) (Findings, error) {
	c := &checker{copies: map[uint64]int32{}, found: Findings{Extensions: map[string]bool{}}}
	var storeErr, err error
	c.store, storeErr = storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	c.dataset, err = writer.Open(ctx, location, s3Endpoint)
	if storeErr != nil || err != nil {
		return c.found, errors.Join(storeErr, err)
	}
	c.done, c.digits, err = job.DoneShards(ctx, c.dataset)
	if err != nil {
		return c.found, err
	}
	c.visit(ctx, hashShards, hashRows, c.countCopies)
	c.visit(ctx, extensionShards, extensionRows, c.noteExtensions)
	return c.found, ctx.Err()
}

// visit shares so many rows among so many shards, the first and the last among them.
func (c *checker) visit(ctx context.Context, shards, rows int, look func(context.Context, writer.ShardName, shardfile.Layout, int) error) {
	var readers errgroup.Group
	readers.SetLimit(4)
	shards = min(shards, c.done.Len())
	for i := range shards {
		id, _ := c.done.Nth(i * (c.done.Len() - 1) / max(shards-1, 1))
		readers.Go(func() error {
			stats, err := c.dataset.Stats(ctx, id, c.digits)
			if err != nil || stats.Successes == 0 {
				return err
			}
			return look(ctx, writer.ShardName{ID: id, Digits: c.digits}, stats.Layout, rows/shards)
		})
	}
	_ = readers.Wait() // what the others showed still holds
}

func (c *checker) noteExtensions(ctx context.Context, name writer.ShardName, layout shardfile.Layout, rows int) error {
	if !layout.KeepExtension {
		return nil
	}
	stored, err := c.dataset.Read(ctx, name, false)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // only read
	for number := range min(rows, stored.Rows) {
		outcome, err := stored.OutcomeWithImage(number)
		if err != nil {
			return err
		}
		if outcome.Status == writer.Success && outcome.Extension != "" {
			c.mu.Lock()
			c.found.Extensions[strings.Clone(outcome.Extension)] = true
			c.mu.Unlock()
		}
	}
	return nil
}

// countCopies reads three columns of the metadata, where a writer.Stored would read all.
func (c *checker) countCopies(ctx context.Context, name writer.ShardName, layout shardfile.Layout, rows int) error {
	if layout.Hash == "" {
		return nil
	}
	file, err := c.store.Open(ctx, name.String()+shardfile.MetadataSuffix)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	reader, err := parquetfix.Open(file)
	if err != nil {
		return err
	}
	for group, footer := range reader.ParquetReader().MetaData().RowGroups {
		count := min(rows, int(footer.NumRows))
		if count <= 0 {
			break
		}
		rows -= count
		hashes, hashErr := readTexts(ctx, reader, layout.Hash, group, count)
		statuses, statusErr := readTexts(ctx, reader, row.StatusColumn, group, count)
		keys, keyErr := readTexts(ctx, reader, row.KeyColumn, group, count)
		if err := errors.Join(hashErr, statusErr, keyErr); err != nil {
			return err
		}
		c.count(hashes, statuses, keys)
	}
	return nil
}

func (c *checker) count(hashes, statuses, keys *array.String) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range hashes.Len() {
		if hashes.IsNull(i) || statuses.Value(i) != row.Success.String() {
			continue
		}
		c.found.Samples++
		picture := xxh3.HashString(hashes.Value(i))
		c.copies[picture]++
		if copies := int64(c.copies[picture]); copies > c.found.MostCopies {
			c.found.MostCopies = copies
			c.found.CopyKey = strings.Clone(keys.Value(i))
		}
	}
}

func readTexts(ctx context.Context, reader *pqarrow.FileReader, name string, group, rows int) (*array.String, error) {
	for field, described := range reader.Manifest.Fields {
		if described.Field.Name != name {
			continue
		}
		column, err := parquetfix.OpenColumn(ctx, reader, field, group)
		if err != nil {
			return nil, err
		}
		values, err := column.Read(rows)
		if texts, ok := values.(*array.String); ok || err != nil {
			return texts, err
		}
	}
	return nil, errors.New("there is no text column " + name)
}
