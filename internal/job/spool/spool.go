// Package spool keeps a shard's finished rows, in the order that they finish,
// until the commit reads them in row order. It also notes the rows that are being
// processed, for the successor of a worker that dies.
//
// Each attempt at a shard appends to files of its own and only reads those of
// earlier attempts, so no two processes ever write one file.
package spool

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spoolfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// An Identity says whose rows a spool holds.
type Identity struct{ ID, Pass, Rows int }

// A RowID names a row of a shard.
type RowID = spoolfile.RowID

// A Record is one finished row.
type Record = spoolfile.Record

// URLSum is the checksum that ties a record to its URL.
func URLSum(url string) uint32 { return spoolfile.URLSum(url) }

// A place locates a row's record; a size of 0 means there is none.
type place struct {
	offset int64
	size   uint32
	url    uint32
	file   uint16
	status row.Status
}

// A Spool is the finished rows of one shard. Its methods may be called at the
// same time, except Read, and that only Sync may meet Park and Unpark.
type Spool struct {
	shard   Identity
	slots   int
	path    string  // of its first lane
	running []RowID // what the slots of earlier spools hold
	buf     []byte  // for Read

	// While it is parked it has no lanes, files or places.
	parking sync.Mutex // keeps Sync apart from that
	lanes   []*lane
	files   []spoolFile // the first are the lanes'

	mu     sync.Mutex
	places []place
	// urls has the right checksums of the rows that had a record of another URL, to keep that out after parking.
	urls map[int]uint32
}

type spoolFile struct {
	*os.File
	version int
}

// open creates the lanes, the first at path, with a slot for each thread, and takes in the
// rows of earlier spools. What follows a torn or damaged record in those is
// dropped, to be fetched again.
func open(ctx context.Context, shard Identity, threads int, path string, earlier []string) (*Spool, error) {
	s := &Spool{shard: shard, slots: threads, path: path, urls: map[int]uint32{}}
	if err := s.openFiles(ctx, earlier); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Spool) openFiles(ctx context.Context, earlier []string) error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o777); err != nil {
		return storage.Explain("create", s.path, err)
	}
	s.places = make([]place, s.shard.Rows)
	h := spoolfile.Header{Version: spoolfile.Version, Pass: s.shard.Pass, Shard: s.shard.ID, Slots: s.slots}
	for number := range Lanes(s.slots, s.shard.Rows) {
		l, err := openLane(lanePath(s.path, number), h)
		if err != nil {
			return err
		}
		s.lanes = append(s.lanes, l)
		s.files = append(s.files, spoolFile{l.file, spoolfile.Version})
	}
	for _, path := range earlier {
		if err := s.load(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// Park gives up the files and the index, while no row is being processed.
func (s *Spool) Park() error {
	if err := s.Sync(); err != nil {
		return err
	}
	s.parking.Lock()
	defer s.parking.Unlock()
	err := s.Close()
	s.lanes, s.files, s.places = nil, nil, nil
	return err
}

// Unpark reads the rows again, if it is parked.
func (s *Spool) Unpark(ctx context.Context) error {
	s.parking.Lock()
	defer s.parking.Unlock()
	if s.lanes != nil {
		return nil
	}
	all, err := onDisk(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	return s.openFiles(ctx, all)
}

func (s *Spool) load(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(file, 256<<10)
	h, err := spoolfile.ReadHeader(in, path)
	found := 0
	if errors.Is(err, spoolfile.ErrNoHeader) {
		err = nil
	} else if err == nil && h.Shard == s.shard.ID && h.Pass == s.shard.Pass {
		s.running = append(s.running, h.Running...)
		found, err = s.scan(ctx, file, in, h)
	}
	if found == 0 {
		return errors.Join(err, file.Close())
	}
	s.files = append(s.files, spoolFile{file, h.Version})
	return err
}

// scan notes where the rows lie in a file that is about to join s.files. in reads
// the file from the end of its header.
func (s *Spool) scan(ctx context.Context, file *os.File, in *bufio.Reader, h spoolfile.Header) (found int, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	var buf []byte
	for offset := h.Size(); offset+spoolfile.FrameSize <= info.Size() && ctx.Err() == nil; {
		frame, err := in.Peek(spoolfile.FrameSize)
		if err != nil {
			return found, err
		}
		size := spoolfile.FrameSize + int64(binary.LittleEndian.Uint32(frame))
		if offset+size > info.Size() || size > storage.MaxData { // the rows from here on are fetched again
			break
		}
		buf = slices.Grow(buf[:0], int(size))[:size]
		if _, err := io.ReadFull(in, buf); err != nil {
			return found, err
		}
		record, err := spoolfile.Decode(buf, h.Version)
		if err != nil {
			break
		}
		url, isKnown := s.urls[record.Index]
		isStale := isKnown && url != record.URL
		if record.Index >= 0 && record.Index < len(s.places) && !isStale {
			s.places[record.Index] = place{offset, uint32(size), record.URL, uint16(len(s.files)), record.Status}
			found++
		}
		offset += size
	}
	return found, ctx.Err()
}

func (s *Spool) writeSlot(thread int, slot [spoolfile.SlotSize]byte) error {
	return s.lanes[thread%len(s.lanes)].writeSlots(thread, slot[:])
}

func (s *Spool) clearSlots() error {
	var errs []error
	for _, l := range s.lanes {
		errs = append(errs, l.writeSlots(0, make([]byte, s.slots*spoolfile.SlotSize)))
	}
	return errors.Join(errs...)
}

// Status returns how a row ended, or 0 if it has not.
func (s *Spool) Status(id RowID) row.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := s.places[id.Index]; at.size > 0 && at.url != id.URL {
		s.places[id.Index] = place{}
		s.urls[id.Index] = id.URL
	}
	return s.places[id.Index].status
}

// Append writes a row at once, so that it survives the process. It encodes in
// *scratch, which the caller keeps for the next call.
func (s *Spool) Append(record *Record, scratch *[]byte) error {
	data, err := record.Encode(*scratch)
	*scratch = data
	if err != nil {
		return fmt.Errorf("%s: row %d: %w", s.Path(), record.Index, err)
	}
	number := record.Index % len(s.lanes)
	offset, err := s.lanes[number].append(data)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.places[record.Index] = place{offset, uint32(len(data)), record.URL, uint16(number), record.Status}
	return nil
}

// Read returns a row, if it has finished. Its Image is valid until the next
// call. Call it only once every Append has returned.
func (s *Spool) Read(index int) (record Record, ok bool, err error) {
	at := s.places[index]
	if at.size == 0 {
		return Record{}, false, nil
	}
	s.buf = slices.Grow(s.buf[:0], int(at.size))[:at.size]
	file := s.files[at.file]
	_, err = file.ReadAt(s.buf, at.offset)
	if err == nil {
		record, err = spoolfile.Decode(s.buf, file.version)
	}
	if err != nil {
		return Record{}, false, storage.Explain("read", file.Name(), err)
	}
	return record, true, nil
}

// Sync makes the rows so far survive a power loss.
func (s *Spool) Sync() error {
	s.parking.Lock()
	defer s.parking.Unlock()
	for _, l := range s.lanes {
		if err := l.sync(); err != nil {
			return err
		}
	}
	return nil
}

// Path is the first file that this attempt appends to.
func (s *Spool) Path() string { return s.path }

// Close closes the files. It removes those of this attempt that hold no row.
func (s *Spool) Close() error {
	var errs []error
	for _, file := range s.files {
		errs = append(errs, file.Close())
	}
	for _, l := range s.lanes {
		l.removeIfEmpty()
	}
	return errors.Join(errs...)
}
