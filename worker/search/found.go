package search

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"image"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Damaged is the reason for a shard that cannot be read.
const Damaged = "damaged; run verify --repair"

// Found is what the search saw in one shard.
type Found struct {
	// Read counts its rows. Rows has, in order, those that change, and all pictures if copies are sought.
	Read int64
	Rows []Row
	// Grouped says that a sample has several rows. If copies are sought, Rows then has the failed ones too.
	Grouped bool
	// Gaps are the reasons why it may hold other rows that should go.
	Gaps []string
	// Its pictures were Moved away, or are Damaged.
	Moved, Damaged bool
	// URLs and Hashes are to be kept out of later rows. Keys are those of the request that it has.
	URLs         []removed.URL
	Hashes, Keys []string
	Matches      matches

	// Misfit says why the condition does not fit its columns, and Refusal why it failed
	// on a row. Doubt is a warning about the list of hashes.
	Misfit, Refusal, Doubt string
}

// A State is what a row's metadata says now.
type State byte

// The states.
const (
	Stored State = iota
	Failed
	RemovedBefore
)

// A Row is one that the search has something to say of.
type Row struct {
	Number   int
	Key      string
	Position int // in a grouped sample
	URL      removed.URL
	Was      State
	// Cause is set if its metadata must change. Recorded says that an earlier removal decided so.
	Cause    string
	Recorded bool

	// Of a picture: the hash of its download, its perceptual hash, and its sizes.
	Hash, Look                                   string
	Width, Height, OriginalWidth, OriginalHeight int
	// Steady has the hashes by which similar repeats are counted, if they are.
	Steady []uint64
	// Reference is the number of the picture of SimilarTo that it looks like, if that is its Cause.
	Reference int
	// Size is 0 until Locate has found where it lies.
	Place    writer.Place
	Size     int
	Checksum uint32
}

// Locate reads a shard whole, and notes where the pictures of some of its rows lie. see,
// if set, is shown each of those. Nothing is to be trusted unless it returns nil.
func Locate(shard *writer.Stored, rows []Row, see func(r *Row, picture []byte) error) error {
	return shard.EachPicture(func(number int, picture []byte, place writer.Place) error {
		for len(rows) > 0 && rows[0].Number < number {
			rows = rows[1:]
		}
		if len(rows) == 0 || rows[0].Number != number {
			return nil
		}
		r := &rows[0]
		r.Place, r.Size, r.Checksum = place, len(picture), crc32.ChecksumIEEE(picture)
		if see == nil {
			return nil
		}
		return see(r, picture)
	})
}

func (r Row) original() image.Point { return image.Pt(r.OriginalWidth, r.OriginalHeight) }

// Is reports whether some bytes are the picture that Locate saw.
func (r Row) Is(picture []byte) bool { return crc32.ChecksumIEEE(picture) == r.Checksum }

func foundName(pass *job.State, shard int) string { return pass.PassFile(fmt.Sprint(shard, ".found")) }

func (f *Found) save(ctx context.Context, pass *job.State, shard int) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(f); err != nil {
		return err
	}
	return pass.Store().Put(ctx, foundName(pass, shard), data.Bytes(), storage.Durable)
}

// Load returns what a pass found in a shard.
func Load(ctx context.Context, pass *job.State, shard int) (*Found, error) {
	data, err := storage.ReadAll(ctx, pass.Store(), foundName(pass, shard), storage.MaxData)
	if err != nil {
		return nil, err
	}
	var f Found
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&f); err != nil {
		return nil, fmt.Errorf("%s: %w; run remove again", pass.Store().Location(foundName(pass, shard)), err)
	}
	return &f, nil
}
