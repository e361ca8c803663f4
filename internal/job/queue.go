package job

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// Readiness says whether a shard's rows can be had.
type Readiness int

// The answers of Work.Ready.
const (
	Ready    Readiness = iota
	NotYet             // ask again later
	Skip               // never, but later shards may be
	PastLast           // neither this shard nor any later one
)

// Work is what a Queue must know of a job's shards.
type Work interface {
	Done(ctx context.Context, shard int) (bool, error)
	Ready(ctx context.Context, shard int) (Readiness, error)
}

// A Lister is Work that can name all done shards at once.
type Lister interface {
	AllDone(ctx context.Context) (shardset.Set, error)
}

// A Chooser leaves shards unclaimed for as long as they would only wait.
type Chooser interface {
	// Among returns those of the free shards that are worth a try now.
	Among(free shardset.Set) shardset.Set
	// Takes has the last word on one that is ready.
	Takes(ctx context.Context, shard int) bool
}

// ErrNoMore ends a Queue.
var ErrNoMore = errors.New("no shard is left to claim")

// A Queue hands one worker its shards, claimed, roughly lowest first. Workers
// share no cursor: a store allows a key only one write a second.
type Queue struct {
	State  *State
	Work   Work
	Self   string // the worker's Beat.ID; its heartbeat must be running
	Shards shardset.Set
	// Rank and WorldSize keep the ids that leave Rank when divided by WorldSize.
	Rank, WorldSize int
	// Answerable makes the worker stay until all of Shards are done, even those
	// that others hold. Otherwise it stays only until it sees that they live.
	Answerable bool
	// Idle is called before each wait.
	Idle func()
	// Chooser may be nil.
	Chooser Chooser

	launch     *Launch
	offerRead  time.Time
	offerLasts time.Duration // before it is read again

	begun     bool
	left      shardset.Set // of Shards: not known to be done, nor ours
	untried   shardset.Set // of left: not known to be held
	window    window
	contested bool // there are other workers

	held      shardset.Set // by others, as found since heldSince
	heldSince time.Time
	others    map[int]Worker // held shards to watch, with their holders as first seen
}

// Follow puts the queue under a supervisor's launch, and reports whether that
// launch is on. The supervisor then answers for the shards that others hold.
func (q *Queue) Follow(ctx context.Context, name string) (bool, error) {
	launch := q.State.Launch(name)
	todo, on, err := launch.shards(ctx, "todo")
	if on {
		q.launch, q.Shards = &launch, q.Shards.Within(todo)
	}
	return on, err
}

// Next claims a shard, waiting for prepare or for other workers if it must.
func (q *Queue) Next(ctx context.Context) (int, error) {
	if err := q.begin(ctx); err != nil {
		return 0, err
	}
	pause := backoff.Backoff{First: time.Millisecond, Most: q.State.LongestBeatInterval(1), Growth: 1.25}
	for {
		id, v, err := q.search(ctx)
		if err == nil && v == finished {
			id, v, err = q.revisit(ctx)
		}
		if err != nil || v == claimed {
			return id, err
		}
		if v == finished {
			return 0, ErrNoMore
		}
		if err := q.idle(ctx, &pause); err != nil {
			return 0, err
		}
	}
}

// begin keeps a crowd that starts together from all trying the first shard.
func (q *Queue) begin(ctx context.Context) error {
	if q.begun {
		return nil
	}
	q.begun = true
	q.left, q.untried = q.Shards.Clone(), q.Shards.Clone()
	q.others = map[int]Worker{}
	if q.Answerable {
		return nil
	}
	workers, err := q.State.beats.Count(ctx)
	q.contested = workers > 1 && q.launch != nil
	const few = 8 // these may as well meet, and may be what dead workers left
	if workers > few {
		q.window, q.contested = window{extra: 2 * workers}, true
	}
	return err
}

func (q *Queue) idle(ctx context.Context, pause *backoff.Backoff) error {
	if q.Idle != nil {
		q.Idle()
	}
	return pause.Sleep(ctx)
}

type outcome int

const (
	missed outcome = iota
	claimed
	wait
	declined
	finished
)

// revisit tries the shards that others held, whose holders may have died.
func (q *Queue) revisit(ctx context.Context) (int, outcome, error) {
	for _, id := range slices.Sorted(maps.Keys(q.others)) {
		if v, err := q.try(ctx, id); v == claimed || v == declined || err != nil {
			return id, v, err
		}
	}
	if len(q.others) > 0 {
		return 0, wait, nil
	}
	return 0, finished, nil
}

// try claims a shard if it can, and remembers what it has learned.
func (q *Queue) try(ctx context.Context, id int) (outcome, error) {
	v, holder, err := q.claim(ctx, id)
	before := q.others[id]
	delete(q.others, id)
	if v == declined {
		q.untried.Add(id)
	}
	if err != nil || v == wait || v == declined {
		return v, err
	}
	q.untried.Remove(id)
	if holder == nil {
		q.left.Remove(id)
		return v, nil
	}
	q.contested = true
	q.held.Add(id)
	if before.ID != holder.ID {
		before = *holder
	}
	seenAlive := holder.Time.After(before.Time)
	needsWatching := q.Answerable || !seenAlive
	if q.launch == nil && needsWatching {
		q.others[id] = before
	}
	return missed, nil
}

// claim reads before it writes, as a refused write costs ten times as much.
func (q *Queue) claim(ctx context.Context, id int) (outcome, *Worker, error) {
	if done, err := q.Work.Done(ctx, id); done || err != nil {
		return missed, nil, err
	}
	for {
		holder, number, err := q.State.holder(ctx, id, q.Self)
		if holder != nil || err != nil {
			return missed, holder, err
		}
		if readiness, err := q.Work.Ready(ctx, id); readiness != Ready || err != nil {
			return map[Readiness]outcome{NotYet: wait, Skip: missed, PastLast: finished}[readiness], nil, err
		}
		if q.Chooser != nil && !q.Chooser.Takes(ctx, id) {
			return declined, nil, nil
		}
		err = q.State.store.Put(ctx, q.State.claimName(id, number), []byte(q.Self), storage.Exclusive)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) { // which means that a rival was quicker
			return missed, nil, err
		}
	}
	// Its last holder may have finished, and cleared its claim, since we looked.
	if done, err := q.Work.Done(ctx, id); err != nil {
		return missed, nil, err
	} else if done {
		return missed, nil, q.State.Clear(ctx, id)
	}
	return claimed, nil, nil
}
