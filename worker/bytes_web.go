package worker

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// web is the source of a download's pictures.
type web struct{}

func (web) tune(c prepare.Config, l limits, stages []stage.Maker) (prepare.Config, limits, []stage.Maker) {
	return c, l, stages
}

func (web) open(_ context.Context, p *pipeline, s *shard, in *input) (supply, error) {
	w := &webShard{p: p, shard: s, in: in, held: map[string][]*openRow{}, hasFallbacks: in.hasFallbacks()}
	if w.hasFallbacks && in.bans.HasURLs() {
		in.watchRecords(w.findBannedFallbacks)
	}
	in.closers = append(in.closers, w.dropHeld)
	return w, nil
}

// A download is what became of one URL, for all the rows of a shard that have it.
type download struct {
	// The fetcher sets one of these.
	response *fetch.Response
	failure  *fetch.Failure

	readers atomic.Int64 // rows that have yet to finish with the body
}

func (d *download) bytes() ([]byte, *row.Outcome) {
	switch {
	case d.failure != nil:
		return nil, &row.Outcome{Status: row.FailedToDownload, Error: d.failure.Cause}
	case d.response.Refusal != nil:
		return nil, &row.Outcome{Status: row.FailedToResize, Error: d.response.Refusal.Error()}
	}
	return d.response.Body, nil
}

// release frees the body after its last reader.
func (d *download) release() {
	if d.readers.Add(-1) == 0 && d.response != nil {
		d.response.Release()
	}
}

func (d *download) known() row.Outcome { return row.Outcome{} }

// complete adds what the server said.
func (d *download) complete(o row.Outcome) row.Outcome {
	if f := d.failure; f != nil {
		o.FinalURL, o.HTTPStatus, o.ContentType = f.FinalURL, f.Status, f.ContentType
		return o
	}
	response := d.response
	o.FinalURL, o.HTTPStatus, o.ContentType = response.FinalURL, response.Status, response.ContentType
	o.Size = max(response.Length, 0)
	return o
}

// A bannedDownload was redirected to the URL of a removed row.
type bannedDownload struct {
	*download
	cause string
}

func (b bannedDownload) bytes() ([]byte, *row.Outcome) {
	return nil, new(row.Removed(row.Outcome{}, b.cause))
}

func (b bannedDownload) known() row.Outcome                 { return row.Outcome{} }
func (b bannedDownload) complete(o row.Outcome) row.Outcome { return o }

// bodyFor returns the download as one of its rows gets it.
func (d *download) bodyFor(r *openRow) body {
	if d.response == nil || !r.isNew {
		return d
	}
	for _, url := range d.response.Redirects {
		if cause := r.shard.bans.OfURL(url); cause != "" {
			return bannedDownload{d, cause}
		}
	}
	return d
}

// screenFor returns nil where the whole body could give a row another outcome than its
// start: a hash and a malformed box both fail a row before its picture is looked at.
func (p *pipeline) screenFor(rows []*openRow) fetch.Screen {
	s, screen := rows[0].shard, p.runner.Screen()
	if screen == nil || s.verify || slices.ContainsFunc(rows, hasMalformedBox) {
		return nil
	}
	return func(start []byte, length int64) (bool, error) {
		if length < 0 && s.layout.ResponseDetails { // content_size can only be counted
			return true, nil
		}
		return screen(start)
	}
}

func hasMalformedBox(r *openRow) bool { return slices.ContainsFunc(r.boxes, imaging.Box.Malformed) }
