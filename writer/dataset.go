package writer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

var (
	// ErrSuperseded means that another attempt has finished this pass of the
	// shard, or a later one. The shard is done.
	ErrSuperseded = errors.New("another worker has finished the shard")
	// ErrDataMissing means that a done shard's pictures or rows are not in the
	// dataset, as when its tar was moved away.
	ErrDataMissing = errors.New("the shard's data is not in the dataset")
	// ErrDamaged means that a file can be read but is not what was written.
	ErrDamaged = shardfile.ErrDamaged
)

// A Dataset is a folder of shards. It is safe for concurrent use.
type Dataset struct {
	store storage.Store
	bulk  storage.Bulk
}

// Open returns the dataset in a folder or at an s3:// or gs:// URL. It creates nothing.
// An empty s3Endpoint means AWS.
func Open(ctx context.Context, location, s3Endpoint string) (*Dataset, error) {
	store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
	if err != nil {
		return nil, err
	}
	bulk, ok := store.(storage.Bulk)
	if !ok {
		return nil, fmt.Errorf("%s cannot hold a dataset; give a folder, or an s3:// or gs:// URL", location)
	}
	return &Dataset{store: store, bulk: bulk}, nil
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

// damaged returns an error that matches ErrDamaged.
func (d *Dataset) damaged(name string, cause error) error {
	return fmt.Errorf("%s is %w: %w", d.store.Location(name), ErrDamaged, cause)
}

const (
	statsSuffix    = shardfile.StatsSuffix
	metadataSuffix = shardfile.MetadataSuffix
	captionsSuffix = shardfile.CaptionsSuffix
)

// A ShardName is a shard's id and the width it is padded to in file names.
type ShardName = shardfile.Name

func fileName(shard ShardName, suffix string) string { return shard.String() + suffix }

func isNumber(s string) bool { return s != "" && strings.TrimLeft(s, "0123456789") == "" }
