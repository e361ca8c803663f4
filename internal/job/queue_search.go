package job

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// search tries the shards that this worker has no reason to think taken. Its
// outcome is claimed, wait or, when none is left, finished.
func (q *Queue) search(ctx context.Context) (int, outcome, error) {
	if q.launch != nil && time.Since(q.offerRead) > time.Second {
		if err := q.readOffer(ctx); err != nil {
			return 0, missed, err
		}
	}
	var unready shardset.Set // shards are cut in order, so all after one that is not
	pause := backoff.Backoff{First: time.Millisecond, Most: time.Second}
	for misses := 1; ctx.Err() == nil; misses++ {
		id, found := q.pick(unready)
		if !found && q.untried.Empty() {
			return 0, finished, nil
		}
		if !found {
			return 0, wait, nil
		}
		v, err := q.try(ctx, id)
		switch {
		case err != nil:
			return 0, missed, err
		case v == claimed:
			q.window.hit(id)
			return id, claimed, nil
		case v == wait:
			unready = shardset.From(id)
			q.window.narrow()
		case v == declined:
		case v == finished:
			q.ruleOut(shardset.From(id))
		case q.contested && !q.Answerable:
			q.window.miss()
			err = q.catchUp(ctx, id, misses, &pause)
		}
		if err != nil {
			return 0, missed, err
		}
	}
	return 0, missed, ctx.Err()
}

func (q *Queue) pick(unready shardset.Set) (int, bool) {
	for {
		shards := q.untried
		if q.Chooser != nil {
			shards = q.Chooser.Among(shards)
		}
		if !unready.Empty() { // the usual case needs no copy of the set
			shards = shards.Without(unready)
		}
		if q.WorldSize <= 1 {
			return q.window.pick(shards)
		}
		id, found := shards.Next(0)
		if !found || id%q.WorldSize == q.Rank {
			return id, found
		}
		q.ruleOut(shardset.Span(id, (q.Rank-id%q.WorldSize+q.WorldSize)%q.WorldSize))
	}
}

// ruleOut drops shards for good.
func (q *Queue) ruleOut(shards shardset.Set) {
	q.left = q.left.Without(shards)
	q.untried = q.untried.Without(shards)
}

// catchUp ends a run of misses, which means that our knowledge is old.
func (q *Queue) catchUp(ctx context.Context, id, misses int, pause *backoff.Backoff) error {
	const run = 8
	if q.launch != nil {
		if misses%run != 0 {
			return nil
		}
		if err := q.idle(ctx, pause); err != nil {
			return err
		}
		return q.readOffer(ctx)
	}
	// A listing is due once the misses have cost as much: it has a page for 300 shards.
	lister, ok := q.Work.(Lister)
	if !ok || misses%(run+id/300) != 0 {
		return nil
	}
	done, err := lister.AllDone(ctx)
	q.ruleOut(done)
	return err
}

// readOffer takes in what the supervisor knows.
func (q *Queue) readOffer(ctx context.Context) error {
	if time.Since(q.offerRead) < q.offerLasts {
		return nil
	}
	offer, there, err := q.launch.shards(ctx, "free")
	q.offerRead = time.Now()
	if err != nil || !there {
		return err
	}
	// An offer in many pieces is a large file, and a large crowd reads it.
	q.offerLasts = time.Duration(offer.Runs()) * 2 * time.Millisecond
	// Shards that we found held get another try in time, as their workers may die.
	const retryAfter = 10 * time.Second
	if time.Since(q.heldSince) > retryAfter {
		q.held, q.heldSince = shardset.Set{}, time.Now()
	}
	tried := shardset.From(0).Without(q.left).With(q.held) // as a rule, in far fewer pieces than the offer
	q.untried = offer.Without(tried)
	return nil
}

// wideWindow is more than rivals alone call for. A wider one means that the worker's news is old.
const wideWindow = 1 << 16

// A window spreads workers over the lowest shards without a word between them.
// Each picks by chance within its window, which grows when it meets a rival and
// shrinks when it does not. So a lone worker goes in order, and of any number
// about five picks in six succeed. The zero window holds one shard.
//
// Where shards go faster than news of them, windows grow wide, and single picks would break
// the free shards into as many pieces, which every worker must read and hold. So a
// worker that is back at once goes on with the neighbours of its last pick.
type window struct {
	extra int

	last       int // shard that was claimed
	lastAt     time.Time
	neighbours int  // that may still be taken after it
	isNext     bool // the latest pick is one of them
}

func (w *window) pick(shards shardset.Set) (int, bool) {
	if shards.Empty() {
		return 0, false
	}
	w.isNext = w.neighbours > 0 && time.Since(w.lastAt) < time.Second && shards.Contains(w.last+1)
	if w.isNext {
		w.neighbours--
		return w.last + 1, true
	}
	width := w.extra + 1
	if w.extra > wideWindow && rand.N(4) == 0 {
		width = 64 // the supervisor's news stops at the lowest free shards, so somebody must take them
	}
	id, found := shards.Nth(rand.N(width))
	if !found { // the set is smaller than the window
		id, _ = shards.Nth(rand.N(shards.Len()))
	}
	return id, true
}

// hit says that the pick was claimed.
func (w *window) hit(id int) {
	w.last, w.lastAt = id, time.Now()
	if !w.isNext {
		w.neighbours = w.extra / 16
		w.narrow()
	}
}

// miss says that a rival had the pick.
func (w *window) miss() {
	const most = 1 << 20
	if !w.isNext {
		w.extra = min(2*w.extra+1, most)
	}
}

func (w *window) narrow() { w.extra = w.extra * 7 / 8 }
