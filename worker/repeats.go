package worker

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
)

// A webShard is the supply of one shard's downloads. It holds rows back until the last with
// their URL has come, so that one download serves them all. It is the rows that wait and
// never a body, which makes it cheap however far apart they lie.
type webShard struct {
	p      *pipeline
	shard  *shard
	in     *input
	recurs []bool // by row: a later one may have the same URL; nil while the shard fits in held
	held   map[string][]*openRow
	weight int64 // of the held rows, in pipeline.rowsOut

	hasFallbacks bool
}

func (w *webShard) confirm() error { return nil }

func (w *webShard) ready(number int) (row.Outcome, bool, error) {
	if _, found := slices.BinarySearch(w.shard.putOff, int32(number)); found {
		return row.Outcome{Status: row.FailedToDownload, Error: row.CausePutOff}, true, nil
	}
	return row.Outcome{}, false, nil
}

func (w *webShard) offer(ctx context.Context, r *openRow, status row.Status) error {
	w.chooseURL(r)
	switch status {
	case row.Success:
		w.addControl(r)
	case 0:
		if err := w.hold(ctx, r); err != nil {
			return err
		}
	}
	if w.mayRecur(r) {
		return nil
	}
	return w.send(ctx, r.url)
}

// mayRecur reports whether a later row may have a row's URL.
func (w *webShard) mayRecur(r *openRow) bool {
	if w.recurs == nil {
		return true
	}
	return w.recurs[r.id.Index] && r.asks != row.FallbackURLColumn // of which recurs knows nothing
}

func (w *webShard) hold(ctx context.Context, r *openRow) error {
	r.weight = w.p.weigh(r, 0)
	if err := w.makeRoom(ctx, r); err != nil {
		return err
	}
	admitted, err := w.p.admit(ctx, r)
	if admitted {
		w.held[r.url] = append(w.held[r.url], r)
		w.weight += r.weight
	}
	return err
}

// makeRoom comes before a row is held. If rows are short of room, it reads ahead and sends on those
// that do not recur. Those that do may take half, a 32nd of the worker's memory or 65,536 rows;
// past that they are sent too, and a URL may be asked again.
func (w *webShard) makeRoom(ctx context.Context, r *openRow) (err error) {
	fits := func() bool { return w.weight+r.weight <= w.p.limits.memory.rows/2 }
	holdsAll := w.recurs == nil && w.in.waited == nil // a later feed passes over most rows, and cannot read ahead
	isShort := !fits() || !w.p.hasRoom(r)
	if holdsAll && isShort {
		w.recurs, err = findRepeats(w.in)
		if err == nil {
			err = w.sendHeld(ctx, w.mayRecur)
		}
	}
	if err != nil || fits() {
		return err
	}
	return w.flush(ctx)
}

// findRepeats reads a shard's URLs. Two that merely hash alike only make a row wait
// for the end of the shard.
func findRepeats(in *input) ([]bool, error) {
	seed := maphash.MakeSeed()
	entries := make([]uint64, 0, in.rows) // a URL's hash, above the number of its row
	err := eachURL(in.records, func(url string) {
		entries = append(entries, maphash.String(seed, url)<<32|uint64(len(entries)))
	})
	slices.Sort(entries)
	recurs := make([]bool, in.rows)
	for i := 1; i < len(entries); i++ {
		recurs[uint32(entries[i-1])] = entries[i-1]>>32 == entries[i]>>32
	}
	return recurs, err
}

// take returns the held rows of a URL, and forgets them.
func (w *webShard) take(url string) []*openRow {
	rows := w.held[url]
	delete(w.held, url)
	for _, r := range rows {
		w.weight -= r.weight
	}
	return rows
}

func (w *webShard) send(ctx context.Context, url string) error {
	return w.p.fetch(ctx, w.take(url), fetch.ShardRow{Waited: w.shard.waited || w.in.waited != nil})
}

func (w *webShard) flush(ctx context.Context) error {
	return w.sendHeld(ctx, func(*openRow) bool { return false })
}

// sendHeld sends URLs on in the order of the list, but for those whose last held row waits.
func (w *webShard) sendHeld(ctx context.Context, waits func(*openRow) bool) error {
	groups := slices.SortedFunc(maps.Values(w.held), func(a, b []*openRow) int { return a[0].id.Index - b[0].id.Index })
	for i, rows := range groups {
		groups[i] = nil // so that rows are freed as they finish
		if waits(rows[len(rows)-1]) {
			continue
		}
		if err := w.send(ctx, rows[0].url); err != nil {
			return err
		}
	}
	return nil
}

// dropHeld lets a shard close without the rows that are still held.
func (w *webShard) dropHeld() error {
	for url := range w.held {
		for _, r := range w.take(url) {
			w.p.closeRow(r)
		}
	}
	return nil
}

// pairTwins returns those of a URL's rows that must go through the stages. The others
// would come out the same as the one before them, and become its twins.
func pairTwins(rows []*openRow) []*openRow {
	distinct := rows[:1]
	for _, r := range rows[1:] {
		before := distinct[len(distinct)-1]
		alike := r.expected == before.expected && slices.Equal(r.boxes, before.boxes) && r.isNew == before.isNew
		if alike && r.spareURL == before.spareURL && !r.suspect() && !before.suspect() {
			before.twins = append(before.twins, r)
		} else {
			distinct = append(distinct, r)
		}
	}
	return distinct
}
