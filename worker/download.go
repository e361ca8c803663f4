package worker

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// A download is what became of one URL, for all the rows of a shard that have it.
type download struct {
	// The fetcher sets one of these.
	response *fetch.Response
	failure  *fetch.Failure

	readers atomic.Int64 // rows that have yet to finish with the body
}

// leave frees the body after its last reader.
func (d *download) leave() {
	if d.readers.Add(-1) == 0 && d.response != nil {
		d.response.Release()
	}
}

// describe adds what the server said to an outcome.
func (d *download) describe(o *row.Outcome) {
	if f := d.failure; f != nil {
		o.FinalURL, o.HTTPStatus, o.ContentType = f.FinalURL, f.Status, f.ContentType
		return
	}
	response := d.response
	o.FinalURL, o.HTTPStatus, o.ContentType = response.FinalURL, response.Status, response.ContentType
	o.Size = max(response.Length, 0)
}

// fetch asks once for the URL of some rows, and then hands them to the picture threads.
func (p *pipeline) fetch(ctx context.Context, rows []*openRow) error {
	if len(rows) == 0 {
		return nil
	}
	rows = pairTwins(rows)
	s := rows[0].shard
	err := p.fetcher.SubmitScreened(ctx, rows[0].url, p.screenFor(rows), func(response *fetch.Response, err error) {
		failure, failed := errors.AsType[*fetch.Failure](err)
		if err != nil && !failed {
			p.stop(err)
			return
		}
		if response != nil {
			s.bytes.Add(int64(len(response.Body)))
		}
		d := &download{response: response, failure: failure}
		d.readers.Store(int64(len(rows)))
		for _, r := range rows {
			r.download = d
			p.fetched <- r
		}
	})
	if err != nil {
		p.stop(err) // the fetcher's trouble is the whole run's, not this shard's
	}
	return err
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
