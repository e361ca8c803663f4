package pictures

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// An index is a file with an entry for each row of a source's shard. Beside it may
// lie a file of extras. Any worker makes an index that is missing.

// A holder is the file that an entry's offset is in.
type holder uint8

const (
	nowhere  holder = iota // the row failed
	inExtras               // a copy of a picture that lies nowhere in one piece
	named                  // the extras hold the name of the picture's own file
	inTar
	inTFRecord
	inParquet
)

var suffixes = []string{inTar: ".tar", inTFRecord: ".tfrecord", inParquet: ".parquet"}

// An entry is stored as its fields in order, little-endian. The checksum is the picture's CRC-32C.
type entry struct {
	offset         int64
	size, checksum uint32
	nameSize       uint16
	holder         holder
}

const entrySize = 19

func (e entry) put(data []byte) {
	binary.LittleEndian.PutUint64(data, uint64(e.offset))
	binary.LittleEndian.PutUint32(data[8:], e.size)
	binary.LittleEndian.PutUint32(data[12:], e.checksum)
	binary.LittleEndian.PutUint16(data[16:], e.nameSize)
	data[18] = byte(e.holder)
}

func parseEntry(data []byte) entry {
	return entry{
		offset: int64(binary.LittleEndian.Uint64(data)), size: binary.LittleEndian.Uint32(data[8:]),
		checksum: binary.LittleEndian.Uint32(data[12:]), nameSize: binary.LittleEndian.Uint16(data[16:]), holder: holder(data[18]),
	}
}

func checksum(picture []byte) uint32 {
	return crc32.Checksum(picture, crc32.MakeTable(crc32.Castagnoli))
}

func (s *wantedShard) indexName() string  { return export.IndexFolder + "/" + s.String() + ".index" }
func (s *wantedShard) extrasName() string { return export.IndexFolder + "/" + s.String() + ".extras" }

// locate reads the entries of a shard's wanted rows, and makes the index if there is none.
func (s *Sources) locate(ctx context.Context, shard *wantedShard, places []place) error {
	err := s.readEntries(ctx, shard, places)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err, _ = s.indexing.Do(shard.String(), func() (any, error) { return nil, s.ensureIndex(ctx, shard) })
	if err != nil {
		return err
	}
	return s.readEntries(ctx, shard, places)
}

func (s *Sources) readEntries(ctx context.Context, shard *wantedShard, places []place) error {
	const mostEntries = 4096 // in one read
	slices.SortFunc(shard.rows, func(a, b wantedRow) int { return int(a.row - b.row) })
	var data []byte
	for rows := shard.rows; len(rows) > 0; {
		first, count := rows[0].row, 1
		for count < len(rows) && rows[count].row-first < mostEntries {
			count++
		}
		size := int(rows[count-1].row-first+1) * entrySize
		data = slices.Grow(data[:0], size)[:size]
		if err := s.output.ReadRange(ctx, shard.indexName(), int64(first)*entrySize, data); err != nil {
			return err
		}
		for _, wanted := range rows[:count] {
			places[wanted.position] = place{shard, parseEntry(data[(wanted.row-first)*entrySize:])}
		}
		rows = rows[count:]
	}
	return nil
}

func (s *Sources) ensureIndex(ctx context.Context, shard *wantedShard) error {
	if err := s.scans.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.scans.Release(1)
	// Another worker may have made it while we waited.
	if _, err := s.output.Stat(ctx, shard.indexName()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	stored, err := shard.Read(ctx, shard.Name, false)
	if err != nil {
		return shard.blame(ctx, err)
	}
	defer stored.Close() //nolint:errcheck // only read
	if export.StateOf(stored.Stats) != shard.State {
		return export.Changed(shard.Location(), shard.Name)
	}
	w := &indexWriter{ctx: ctx, store: s.output, shard: shard, entries: make([]byte, stored.Rows*entrySize)}
	defer w.abort()
	if err := stored.EachPicture(w.add); err != nil {
		return shard.blame(ctx, err)
	}
	return w.publish()
}

type indexWriter struct {
	ctx        context.Context
	store      storage.Store
	shard      *wantedShard
	entries    []byte
	extras     storage.Staged // nil while there are none
	extrasSize int64
}

func (w *indexWriter) add(row int, picture []byte, at writer.Place) (err error) {
	e := entry{offset: at.Offset, size: uint32(len(picture)), checksum: checksum(picture)}
	switch known := slices.Index(suffixes, strings.TrimPrefix(at.File, w.shard.Name.String())); {
	case at.File == "":
		e.holder = inExtras
		e.offset, err = w.addExtra(picture)
	case known > 0:
		e.holder = holder(known)
	default:
		e.holder = named
		e.nameSize = uint16(len(at.File))
		e.offset, err = w.addExtra([]byte(at.File))
	}
	e.put(w.entries[row*entrySize:])
	return err
}

func (w *indexWriter) addExtra(data []byte) (offset int64, err error) {
	if w.extras == nil {
		w.extras, err = w.store.Stage(w.ctx, w.shard.extrasName(), export.IndexFolder)
		if err != nil {
			return 0, err
		}
	}
	offset = w.extrasSize
	w.extrasSize += int64(len(data))
	_, err = w.extras.Write(data)
	return offset, err
}

// publish needs no lock: rivals write the same bytes.
func (w *indexWriter) publish() error {
	if w.extras != nil {
		token, err := w.extras.Seal()
		if err != nil {
			return err
		}
		if err := w.store.Publish(w.ctx, w.shard.extrasName(), token); err != nil {
			return err
		}
	}
	return w.store.Put(w.ctx, w.shard.indexName(), w.entries, storage.Durable)
}

func (w *indexWriter) abort() {
	if w.extras != nil {
		w.extras.Abort()
	}
}
