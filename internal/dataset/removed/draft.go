package removed

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// MaxBans is how many URLs, and how many hashes, one removal remembers. A worker
// holds them in memory.
const MaxBans = 4_000_000

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// A Draft is a removal that does not count yet. It writes nothing before its first
// marks, and is not safe for concurrent use.
type Draft struct {
	// Overflowed says that more than MaxBans were given.
	Overflowed bool

	index
	store        storage.Store
	name         string
	data         storage.Staged
	written      int64
	urls, hashes []uint64
}

// NewDraft begins a removal from a dataset that has these shards done.
func NewDraft(store storage.Store, done shardset.Set, scrub bool) *Draft {
	return &Draft{
		index: index{Version: formatVersion, Scrub: scrub, Done: done.String(), Marks: map[int]span{}, Matched: map[string]bool{}},
		store: store, name: folder + "/" + job.NewID(),
	}
}

// BanURL keeps a URL out of the rows that are fetched later.
func (d *Draft) BanURL(url URL) { d.urls = d.remember(d.urls, uint64(url)) }

// SkipBanned leaves out the pictures that earlier removals keep out as well as this one would.
func (d *Draft) SkipBanned(bans Bans) {
	for _, b := range bans.hashes {
		if row.IsScrubbed(b.cause) || !d.Scrub {
			d.hashes = slices.DeleteFunc(d.hashes, b.has)
		}
	}
}

// BanHash is BanURL for the hash of a download.
func (d *Draft) BanHash(hash string) { d.hashes = d.remember(d.hashes, hashDigest(hash)) }

func (d *Draft) remember(digests []uint64, digest uint64) []uint64 {
	if len(digests) == MaxBans {
		d.Overflowed = true
		return digests
	}
	return append(digests, digest)
}

// Mark is called at most once for a shard.
func (d *Draft) Mark(ctx context.Context, shard int, marks Marks) (err error) {
	if len(marks) == 0 {
		return nil
	}
	var data []byte
	for number, cause := range marks {
		if !slices.Contains(d.Causes, cause) {
			d.Causes = append(d.Causes, cause)
		}
		data = binary.LittleEndian.AppendUint32(data, uint32(number))
		data = append(data, byte(slices.Index(d.Causes, cause)))
	}
	d.Marks[shard], err = d.write(ctx, data)
	return err
}

func (d *Draft) write(ctx context.Context, data []byte) (_ span, err error) {
	if d.data == nil {
		d.data, err = d.store.Stage(ctx, d.name+dataSuffix, d.name)
		if err != nil {
			return span{}, err
		}
	}
	part := span{Offset: d.written, Size: len(data), Checksum: checksum(data)}
	d.written += int64(len(data))
	_, err = d.data.Write(data)
	return part, err
}

func (d *Draft) writeDigests(ctx context.Context, digests []uint64) (span, error) {
	slices.Sort(digests)
	var data []byte
	for _, digest := range slices.Compact(digests) {
		data = binary.LittleEndian.AppendUint64(data, digest)
	}
	return d.write(ctx, data)
}

// Publish makes the whole removal count, at once. One that marks no row and bans no picture leaves no trace.
func (d *Draft) Publish(ctx context.Context) (err error) {
	if d.data == nil && len(d.hashes) == 0 {
		return nil
	}
	d.URLs, err = d.writeDigests(ctx, d.urls)
	if err != nil {
		return err
	}
	d.Hashes, err = d.writeDigests(ctx, d.hashes)
	if err != nil {
		return err
	}
	token, err := d.data.Seal()
	if err != nil {
		return err
	}
	if err := d.store.Publish(ctx, d.name+dataSuffix, token); err != nil {
		return err
	}
	if err := d.store.Remove(ctx, d.name); err != nil { // where it was staged
		return err
	}
	data, err := json.Marshal(d.index)
	if err != nil {
		return err
	}
	return d.store.Put(ctx, d.name+indexSuffix, data, storage.Durable)
}

// Abort drops a draft. After Publish it does nothing.
func (d *Draft) Abort() {
	if d.data != nil {
		d.data.Abort()
	}
}
