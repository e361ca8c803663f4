// Package similar finds the pictures whose hashes are near, and has a Judge say which
// of them are copies.
//
// Pictures are taken from the largest to the smallest, and each becomes a leader unless
// its phash is near that of an earlier one. The others join their nearest leader's group.
// Memory is bounded: a pass finds the leaders among the first few million that are left,
// and strikes their groups from the rest, which wait on disk.
package similar

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/sorter"
)

// Column holds the hashes that a Finder takes.
const Column = row.PHashColumn

const (
	// maxPictures bounds the time, which grows with the square of their number.
	maxPictures = 2_000_000_000

	passSize = 1 << 23
	// The hashes that are looked up together, on all cores. While the index grows,
	// those of a batch must also be compared with each other.
	growingBatch = 512
	settledBatch = 1 << 16
)

// Check refuses a number of pictures that Add would, so that a caller who knows it
// need not read them first.
func Check(pictures int64) error {
	if pictures > maxPictures {
		return fmt.Errorf("similar pictures can be sought among at most %d billion; use --duplicates exact, or export the dataset in parts", maxPictures/1_000_000_000)
	}
	return nil
}

// A Finder is not safe for concurrent use.
type Finder struct {
	ctx      context.Context
	space    *sorter.Space
	passSize int

	// waiting holds the pictures that are not settled, as rank, id and hash.
	waiting *sorter.Sorter
	count   int64

	// The rest belongs to one pass, in which a picture's rank is its place in line.
	head    []picture // those that may lead
	roles   []role    // of the head
	leaders index
	members *sorter.Sorter // of the groups: the leader's rank, their own, and their id
	found   []int
}

type role byte

const (
	follower role = iota
	loneLeader
	groupLeader
)

type picture struct {
	id   uint64
	hash look
}

// New returns a Finder, whose scratch files are closed with the space.
func New(ctx context.Context, space *sorter.Space) *Finder {
	return &Finder{ctx: ctx, space: space, passSize: passSize, waiting: space.New(ctx)}
}

// Add takes a picture by its hash, its area and a unique id. One with no hash, or
// a featureless one, is like no other.
func (f *Finder) Add(hash string, area int64, id uint64) error {
	if hash == "" {
		return nil
	}
	value, err := strconv.ParseUint(hash, 16, 64)
	if err != nil || len(hash) != 16 {
		return fmt.Errorf("the %s column holds %.40q, which is not 16 hex digits", Column, hash)
	}
	l, telling := lookOf(value)
	if !telling {
		return nil
	}
	return f.add(l, area, id)
}

func (f *Finder) add(l look, area int64, id uint64) error {
	f.count++
	if err := Check(f.count); err != nil {
		return err
	}
	return f.waiting.Add(sorter.Key{uint64(math.MaxInt64 - max(area, 0)), id, uint64(l)}, nil)
}

// Finish calls drop, from this goroutine and in no useful order, for each picture that
// the judge takes for a copy, with the one that stays in its place. Only pictures whose
// hash is near another's come before the judge.
func (f *Finder) Finish(judge Judge, drop func(id, kept uint64) error) error {
	for f.count > 0 {
		if err := f.pass(); err != nil {
			return err
		}
		// The judge's garbage would otherwise pile up as high as the index was.
		f.head, f.roles, f.leaders = nil, nil, index{}
		runtime.GC()
		if err := settle(f.ctx, f.members, judge, drop); err != nil {
			return err
		}
	}
	return nil
}

// pass fills members, and leaves waiting the pictures that are near no leader.
func (f *Finder) pass() error {
	waiting, headSize := f.waiting, min(f.count, int64(f.passSize))
	defer waiting.Close() //nolint:errcheck // scratch files, read to their end
	f.waiting, f.count = f.space.New(f.ctx), 0
	records := waiting.Sorted()

	f.head = read(records, make([]picture, 0, headSize))
	f.leaders.reset(f.head)
	f.members = f.space.New(f.ctx)
	f.roles = make([]role, len(f.head))
	for start := 0; start < len(f.head); start += growingBatch {
		f.elect(start)
		if err := f.ctx.Err(); err != nil {
			return err
		}
	}
	if err := f.gatherHead(); err != nil {
		return err
	}
	batch := make([]picture, 0, min(settledBatch, f.passSize))
	for rank := len(f.head); ; rank += len(batch) {
		batch = read(records, batch)
		if len(batch) == 0 {
			return records.Err()
		}
		if err := f.gather(batch, func(i int) int { return rank + i }); err != nil {
			return err
		}
	}
}

// read fills the room anew.
func read(records *sorter.Reader, room []picture) []picture {
	pictures := room[:0]
	for len(pictures) < cap(room) && records.Next() {
		pictures = append(pictures, picture{records.Key[1], look(records.Key[2])})
	}
	return pictures
}

// elect finds the leaders in one batch of the head.
func (f *Finder) elect(start int) {
	batch := f.head[start:min(start+growingBatch, len(f.head))]
	elected := make([]look, 0, growingBatch)
	for i, leader := range f.lookUp(batch, maxDistance) {
		hash := batch[i].hash
		if leader == nobody && !slices.ContainsFunc(elected, hash.isNear) {
			elected = append(elected, hash)
			f.leaders.add(hash, start+i)
			f.roles[start+i] = loneLeader
		}
	}
}

// gatherHead comes when all leaders are known, so that equal hashes get the same one.
func (f *Finder) gatherHead() error {
	var batch []picture
	var ranks []int
	for start := 0; start < len(f.head); start += settledBatch {
		batch, ranks = batch[:0], ranks[:0]
		for rank := start; rank < min(start+settledBatch, len(f.head)); rank++ {
			if f.roles[rank] == follower {
				batch, ranks = append(batch, f.head[rank]), append(ranks, rank)
			}
		}
		if err := f.gather(batch, func(i int) int { return ranks[i] }); err != nil {
			return err
		}
	}
	return nil
}

// gather puts each picture in its group, or else leaves it, in order, to the next pass.
func (f *Finder) gather(batch []picture, rankOf func(i int) int) (err error) {
	for i, leader := range f.lookUp(batch, surelyNearest) {
		if leader == nobody {
			f.count++
			err = f.waiting.Add(sorter.Key{uint64(f.count), batch[i].id, uint64(batch[i].hash)}, nil)
		} else {
			err = f.join(leader, rankOf(i), batch[i].id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// join adds a picture to a group, and the leader too if it was alone.
func (f *Finder) join(leader, rank int, id uint64) error {
	if f.roles[leader] == loneLeader {
		f.roles[leader] = groupLeader
		if err := f.join(leader, leader, f.head[leader].id); err != nil {
			return err
		}
	}
	return f.members.Add(sorter.Key{uint64(leader), uint64(rank), id}, nil)
}

// lookUp gives each picture's nearest leader, until the next call.
func (f *Finder) lookUp(batch []picture, enough int) []int {
	const leastShare = 128 // is worth a goroutine
	f.found = slices.Grow(f.found[:0], len(batch))[:len(batch)]
	share := max(len(batch)/runtime.GOMAXPROCS(0)+1, leastShare)
	var threads sync.WaitGroup
	for start := 0; start < len(batch); start += share {
		threads.Go(func() {
			for i := start; i < min(start+share, len(batch)); i++ {
				f.found[i] = f.leaders.nearest(batch[i].hash, enough)
			}
		})
	}
	threads.Wait()
	return f.found
}
