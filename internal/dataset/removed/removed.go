// Package removed keeps, under a dataset's _job folder, which rows were removed.
//
// A removal is decided here before any shard is rewritten, and every later commit
// follows it. So a row stays removed even if its shard is made again from the list.
// The files hold places and short digests, and nothing of the rows themselves.
package removed

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const (
	folder        = job.Folder + "/removed"
	indexSuffix   = ".json"
	dataSuffix    = ".rows"
	formatVersion = 1
	markBytes     = 5 // a row's number, and the place of its cause in the index
	digestBytes   = 8
)

// An index describes one removal's data file. The removal counts once it exists.
type index struct {
	Version int      `json:"format_version"`
	Scrub   bool     `json:"scrub"`
	Causes  []string `json:"causes"`
	// Done is the shards that the dataset had. Their rows need no digests.
	Done   string       `json:"done"`
	Marks  map[int]span `json:"marks"` // by shard
	URLs   span         `json:"urls"`
	Hashes span         `json:"hashes"`
	// Matched says of each file that was given, by its checksum, whether it named a row.
	Matched map[string]bool `json:"matched,omitempty"`
}

// A span is a part of the data file: a shard's marks, or sorted digests, each the start of a
// SHA-256. Numbers are little-endian.
type span struct {
	Offset   int64  `json:"offset"`
	Size     int    `json:"size"`
	Checksum uint32 `json:"crc32c"`
}

type removal struct {
	index
	store        storage.Store
	name         string // without a suffix
	done         shardset.Set
	urls, hashes func() (ban, error)
}

// A Record is all the removals of a dataset, as they were when it was last refreshed.
// It is safe for concurrent use.
type Record struct {
	ctx   context.Context
	store storage.Store

	refreshing sync.Mutex
	known      atomic.Pointer[[]*removal]
}

// Open reads the record in a dataset's store. Its reads end with ctx.
func Open(ctx context.Context, store storage.Store) (*Record, error) {
	record := &Record{ctx: ctx, store: store}
	record.known.Store(new([]*removal))
	return record, record.Refresh()
}

// Refresh takes in the removals that have come since.
func (record *Record) Refresh() error {
	record.refreshing.Lock()
	defer record.refreshing.Unlock()
	ctx, removals := record.ctx, slices.Clone(record.removals())
	for entry, err := range record.store.List(ctx, folder) {
		if err != nil {
			return err
		}
		id, ok := strings.CutSuffix(entry.Name, indexSuffix)
		r := &removal{store: record.store, name: folder + "/" + id}
		isKnown := slices.ContainsFunc(removals, func(known *removal) bool { return known.name == r.name })
		if !ok || isKnown || strings.HasPrefix(id, ".") {
			continue
		}
		if err := r.readIndex(ctx); err != nil {
			return err
		}
		r.urls = sync.OnceValues(func() (ban, error) { return r.readBan(ctx, r.URLs) })
		r.hashes = sync.OnceValues(func() (ban, error) { return r.readBan(ctx, r.Hashes) })
		removals = append(removals, r)
	}
	slices.SortFunc(removals, func(a, b *removal) int { return strings.Compare(a.name, b.name) })
	record.known.Store(&removals)
	return nil
}

func (record *Record) removals() []*removal { return *record.known.Load() }

func (r *removal) readIndex(ctx context.Context) error {
	data, err := storage.ReadAll(ctx, r.store, r.name+indexSuffix, storage.MaxRecord)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, &r.index)
	if r.Version > formatVersion {
		return fmt.Errorf("%s has format version %d and this build knows only %d; use a newer img2dataset-go",
			r.store.Location(r.name+indexSuffix), r.Version, formatVersion)
	}
	if err == nil {
		r.done, err = shardset.Parse(r.Done)
	}
	return r.damaged(err)
}

func (r *removal) damaged(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("the record of a removal, %s, cannot be read: %w; restore it, or delete it and run that remove again after any repair",
		r.store.Location(r.name+indexSuffix), cause)
}

func (r *removal) read(ctx context.Context, part span) ([]byte, error) {
	if part.Size == 0 {
		return nil, nil
	}
	file, err := r.store.Open(ctx, r.name+dataSuffix)
	if err != nil {
		return nil, r.damaged(err)
	}
	defer file.Close() //nolint:errcheck // only read
	wrongSum := r.damaged(fmt.Errorf("its %s file has a wrong checksum", dataSuffix))
	// A large removal is no fault, so a large part has only to prove sound before it is held.
	if part.Size > storage.MaxRecord {
		sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
		if _, err := io.Copy(sum, io.NewSectionReader(file, part.Offset, int64(part.Size))); err != nil {
			return nil, err
		}
		if sum.Sum32() != part.Checksum {
			return nil, wrongSum
		}
	}
	data, err := io.ReadAll(io.NewSectionReader(file, part.Offset, max(int64(part.Size), 0)))
	if err != nil {
		return nil, err
	}
	if checksum(data) != part.Checksum {
		return nil, wrongSum
	}
	return data, nil
}

// Matched returns what each removal that was given a file has noted of it.
func (record *Record) Matched(checksum string) (noted []bool) {
	for _, r := range record.removals() {
		if matched, ok := r.Matched[checksum]; ok {
			noted = append(noted, matched)
		}
	}
	return noted
}

// Marks gives the causes of a shard's removed rows, by their numbers.
type Marks map[int]string

// Add lets the first cause stand, except that scrubbing is never undone.
func (m Marks) Add(number int, cause string) {
	if m[number] == "" {
		m[number] = cause
	} else if row.IsScrubbed(cause) {
		m[number] = row.Scrubbed(m[number])
	}
}

// Marks returns those of a shard.
func (record *Record) Marks(ctx context.Context, shard int) (Marks, error) {
	marks := Marks{}
	for _, r := range record.removals() {
		data, err := r.read(ctx, r.Marks[shard])
		if err != nil {
			return nil, err
		}
		for mark := range slices.Chunk(data, markBytes) {
			if len(mark) < markBytes || int(mark[markBytes-1]) >= len(r.Causes) {
				return nil, r.damaged(fmt.Errorf("a row of shard %d has no cause", shard))
			}
			marks.Add(int(binary.LittleEndian.Uint32(mark)), r.Causes[mark[markBytes-1]])
		}
	}
	return marks, nil
}
