// Package writer is the dataset on a disk or in an object store: it commits
// shards in img2dataset's output formats, reads them back and checks them.
//
// A shard is done exactly when its stats file exists. Any number of processes
// may commit one shard at once, and any of them may die or freeze at any step:
// the shard still comes whole from one attempt. docs/formats.md describes
// the files and the commit.
//
// commit.go has the steps of a commit. The file of a format, such as tar.go, has all
// that writes, reads and salvages it.
package writer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A Dataset is a folder of shards. It is safe for concurrent use.
type Dataset struct {
	store storage.Store
	bulk  storage.Bulk
	// captionsFiles remembers whether the done shards have them, once one has been read.
	captionsFiles atomic.Pointer[bool]
}

// Open returns the dataset in a folder or at an s3:// or gs:// URL. It creates nothing.
// An empty s3Endpoint means AWS.
func Open(ctx context.Context, location, s3Endpoint string) (*Dataset, error) {
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil {
		return nil, err
	}
	return &Dataset{store: store, bulk: store.(storage.Bulk)}, nil
}

// Location is the dataset's path or URL.
func (d *Dataset) Location() string { return d.store.Location("") }

// Done yields the shards that have a stats file, in any order, from one listing.
func (d *Dataset) Done(ctx context.Context) iter.Seq2[ShardName, error] {
	return func(yield func(ShardName, error) bool) {
		for entry, err := range d.store.List(ctx, "") {
			if err != nil {
				yield(ShardName{}, err)
				return
			}
			name, suffix, ok := shardfile.CutName(entry.Name)
			if ok && suffix == statsSuffix && !entry.IsDir && !yield(name, nil) {
				return
			}
		}
	}
}

// maxJSONBytes is far above a stats file with the most messages that img2dataset keeps.
const maxJSONBytes = storage.MaxRecord

func (d *Dataset) readFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	data, err := storage.ReadAll(ctx, d.store, name, limit)
	if errors.As(err, new(*storage.TooLargeError)) {
		return nil, d.damaged(name, fmt.Errorf("it is larger than the %d MiB that such a file may have", limit>>20))
	}
	return data, err
}

const (
	statsSuffix    = shardfile.StatsSuffix
	metadataSuffix = shardfile.MetadataSuffix
	captionsSuffix = shardfile.CaptionsSuffix
)

// A ShardName is a shard's id and the width it is padded to in file names.
type ShardName = shardfile.Name

func fileName(shard ShardName, suffix string) string { return shard.String() + suffix }

func metadataName(shard ShardName) string { return fileName(shard, metadataSuffix) }

func statsName(shard ShardName) string { return fileName(shard, statsSuffix) }

func isNumber(s string) bool { return s != "" && strings.TrimLeft(s, "0123456789") == "" }

// removeAll removes the names in order.
func (d *Dataset) removeAll(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := d.store.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// inParallel runs a step on some items at a time, until one fails.
func inParallel[T any](ctx context.Context, limit int, items []T, step func(T, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error { return step(item, ctx) })
	}
	return group.Wait()
}

func (d *Dataset) removeIfEmpty(ctx context.Context, folder string) error {
	for _, err := range d.store.List(ctx, folder) {
		return err
	}
	return d.store.Remove(ctx, folder)
}
