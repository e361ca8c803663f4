// Package sorter sorts any number of records in bounded memory.
//
// What does not fit goes to scratch files, which have no name and so vanish however
// the process ends. Records that come in order are written and read only once.
package sorter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"unsafe"
)

const (
	defaultMemory = 32 << 20
	// fanIn is how many runs are merged at once.
	fanIn = 256
)

// A Key orders records, by its first word first. Equal keys come in no set order.
type Key [3]uint64

// Compare is cmp.Compare for keys.
func (k Key) Compare(other Key) int {
	switch {
	case k[0] != other[0]:
		return cmp.Compare(k[0], other[0])
	case k[1] != other[1]:
		return cmp.Compare(k[1], other[1])
	}
	return cmp.Compare(k[2], other[2])
}

// A Space is where sorters keep their records. Neither it nor its sorters are safe
// for concurrent use.
type Space struct {
	Dir    string // for scratch files; empty means the system's folder for them
	Memory int    // bytes for each sorter; 0 means 32 MiB
	// FirstSpill, if set, is called before anything goes to Dir, with the bytes that
	// all sorters have taken so far. Its error ends the sorting.
	FirstSpill func(taken int64) error

	taken   int64
	sorters []*Sorter
}

// New returns an empty sorter, which is closed with the space.
func (s *Space) New(ctx context.Context) *Sorter {
	sorter := &Sorter{space: s, ctx: ctx}
	s.sorters = append(s.sorters, sorter)
	return sorter
}

// Close frees all memory and scratch space.
func (s *Space) Close() error {
	var err error
	for _, sorter := range s.sorters {
		err = errors.Join(err, sorter.Close())
	}
	return err
}

func (s *Space) memory() int { return cmp.Or(s.Memory, defaultMemory) }

// A Sorter takes records, and then gives them back once, in order.
type Sorter struct {
	space *Space
	ctx   context.Context

	entries []entry
	values  []byte
	// Each level's runs are merged from fanIn of the level before.
	levels []*level
}

type entry struct {
	key        Key
	start, end uint32 // in values
}

// Add copies a record in.
func (s *Sorter) Add(key Key, value []byte) error {
	held := len(s.values) + len(s.entries)*int(unsafe.Sizeof(entry{}))
	if held > 0 && held+len(value) > s.space.memory() {
		if err := s.spill(); err != nil {
			return err
		}
	}
	start := len(s.values)
	s.values = append(s.values, value...)
	s.entries = append(s.entries, entry{key, uint32(start), uint32(len(s.values))})
	s.space.taken += int64(headerBytes + len(value))
	return nil
}

// held returns the records in memory, sorted.
func (s *Sorter) held() *Reader {
	slices.SortFunc(s.entries, func(a, b entry) int { return a.key.Compare(b.key) })
	entries, values := s.entries, s.values
	return &Reader{ctx: s.ctx, next: func(r *Reader) (bool, error) {
		if len(entries) == 0 {
			return false, nil
		}
		r.Key = entries[0].key
		r.Value = values[entries[0].start:entries[0].end]
		entries = entries[1:]
		return true, nil
	}}
}

func (s *Sorter) spill() error {
	if announce := s.space.FirstSpill; announce != nil {
		s.space.FirstSpill = nil
		if err := announce(s.space.taken); err != nil {
			return err
		}
	}
	err := s.write(0, s.held())
	s.entries = s.entries[:0]
	s.values = s.values[:0]
	return err
}

// write adds a run to a level, and merges a level that is full into the next.
func (s *Sorter) write(depth int, records *Reader) error {
	if depth == len(s.levels) {
		created, err := newLevel(s.space.Dir)
		if err != nil {
			return err
		}
		s.levels = append(s.levels, created)
	}
	level := s.levels[depth]
	if err := level.write(records); err != nil || len(level.runs) < fanIn {
		return err
	}
	if err := s.write(depth+1, s.merge(level)); err != nil {
		return err
	}
	return level.empty()
}

// Sorted ends the adding. An error shows in the reader's Err.
func (s *Sorter) Sorted() *Reader {
	if len(s.levels) == 0 {
		return s.held()
	}
	err := s.spill()
	s.entries, s.values = nil, nil
	if err != nil {
		return &Reader{err: err}
	}
	return s.merge(s.levels...)
}

// Close frees the sorter's memory and scratch space. It may be called again.
func (s *Sorter) Close() error {
	var err error
	for _, level := range s.levels {
		err = errors.Join(err, level.file.Close())
	}
	s.entries, s.values, s.levels = nil, nil, nil
	return err
}

// A Reader gives records in order, in the manner of bufio.Scanner.
type Reader struct {
	Key   Key
	Value []byte // valid until Next

	ctx  context.Context
	next func(*Reader) (bool, error)
	read int
	err  error
}

// Next moves to the next record, and reports whether there is one.
func (r *Reader) Next() bool {
	r.read++
	if r.err == nil && r.read%4096 == 1 {
		r.err = r.ctx.Err()
	}
	if r.err != nil {
		return false
	}
	more, err := r.next(r)
	r.err = err
	return more && err == nil
}

// Err says why the records ended early, if they did.
func (r *Reader) Err() error { return r.err }
