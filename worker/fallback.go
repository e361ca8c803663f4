package worker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
)

// A row whose URL is empty or dead goes round again with its fallback. Nothing is spooled
// in between, so after an interruption, and in any later pass, it starts with its first URL.

// spareURL is what an openRow knows of its fallback.
type spareURL struct {
	// fallback is "" if there is none, or once it is the row's url.
	fallback string
	// asks names the column that the row's url is from. It is "" in a shard without fallbacks.
	asks string
	// retryable is the first URL's failure, if a later pass may mend that.
	retryable *row.Outcome
}

// A rowKey names a row among those of all shards.
type rowKey struct{ shard, row int }

// hasFallbacks goes by the shard, since a column of the list's own may be named like ours.
func (in *input) hasFallbacks() bool {
	columns, _ := row.ParseColumns(in.layout.StageColumns) // the commit reports a fault
	return slices.ContainsFunc(columns, func(c row.Column) bool { return c.Name == row.ServedByColumn })
}

// chooseURL has a row start with its fallback if it has no other URL, or was parked for that one's host.
func (w *webShard) chooseURL(r *openRow) {
	if !w.hasFallbacks || r.fallback == r.url {
		r.fallback = ""
	}
	if !w.hasFallbacks {
		return
	}
	r.asks = row.URLColumn
	parked, wasParked := w.p.parkedFallbacks.LoadAndDelete(rowKey{r.shard.id, r.id.Index})
	skipsFirst := wasParked || r.url == ""
	if r.fallback != "" && skipsFirst {
		retryable, _ := parked.(*row.Outcome)
		r.turnToFallback(retryable)
	}
}

func (r *openRow) turnToFallback(retryable *row.Outcome) {
	for _, twin := range r.twins {
		twin.turnToFallback(retryable)
	}
	r.url = r.fallback
	r.spareURL = spareURL{asks: row.FallbackURLColumn, retryable: retryable}
}

// isDead is false of a picture that is not to be had, for a fallback would get round that.
func isDead(o row.Outcome) bool {
	refusals := []string{row.CauseOptOut, row.CauseTDM, row.CauseRobots, row.CauseBlocked, row.CauseBlockedURL, row.CauseBlockedHash, row.CauseProxyRefused}
	isRefused := slices.ContainsFunc(refusals, func(cause string) bool { return strings.HasPrefix(o.Error, cause) })
	return o.Status != row.Success && !isRefused && !row.IsRemoved(o.Error)
}

// settle saves what a row's URL gave, unless its fallback is to be asked. It does not wait for the fetcher.
func (p *pipeline) settle(ctx context.Context, r *openRow, o row.Outcome, scratch *[]byte) error {
	if r.fallback == "" || !isDead(o) {
		return p.save(ctx, r, o, scratch)
	}
	first := p.complete(r, o)
	ban := cmp.Or(r.shard.bans.OfURL(first.FinalURL), r.shard.bans.OfURL(r.fallback))
	r.body = nil
	if ban != "" && r.isNew {
		return p.save(ctx, r, row.Removed(row.Outcome{}, ban), scratch)
	}
	var retryable *row.Outcome
	if row.Explain(first.Error).Retryable {
		retryable = &first
	}
	r.turnToFallback(retryable)
	_ = p.fetch(ctx, []*openRow{r}, fetch.ShardRow{Waited: r.shard.waited, Follows: true}) // which stops the run itself
	return nil
}

// final returns the outcome of a row, given that of its last URL.
func (s spareURL) final(o row.Outcome) row.Outcome {
	switch {
	case s.asks == "":
	case o.Status == row.Success:
		o.Set(row.ServedByColumn, s.asks)
	case s.retryable != nil && !row.IsRemoved(o.Error) && !row.Explain(o.Error).Retryable:
		return *s.retryable
	}
	return o
}

// findBannedFallbacks adds to in.banned the rows that rest on such a one: those with no other
// URL and, at the commit, those that it served before it was banned.
func (w *webShard) findBannedFallbacks(record arrow.Record, first int) {
	urls, fallbacks := column(record, row.URLColumn), column(record, row.FallbackURLColumn)
	isFilled := w.shard.pending.Load() == 0
	for i := range int(record.NumRows()) {
		cause := w.in.bans.OfURL(borrowedText(fallbacks, i))
		if cause == "" {
			continue
		}
		restsOnIt := borrowedText(urls, i) == ""
		if isFilled && !restsOnIt {
			spooled, _, _ := w.shard.spool.Read(first + i) // the commit reads it too, and reports a fault
			restsOnIt = spooled.Columns[row.ServedByColumn] == row.FallbackURLColumn
		}
		if restsOnIt {
			w.in.banned[first+i] = cause
		}
	}
}

// addControl takes a row that has its picture, unless it is not known which URL gave that.
func (w *webShard) addControl(r *openRow) {
	if r.fallback == "" {
		w.p.fetcher.AddControl(r.url)
		return
	}
	was, _ := w.in.past(r.id.Index) // it was just read
	switch was.Columns[row.ServedByColumn] {
	case row.URLColumn:
		w.p.fetcher.AddControl(r.url)
	case row.FallbackURLColumn:
		w.p.fetcher.AddControl(r.fallback)
	}
}
