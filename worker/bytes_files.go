package worker

import (
	"context"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// mostHeld bounds the rows of an export that wait to be read together.
const mostHeld = 1 << 15

// A heldRow has the columns that were measured to choose it.
type heldRow struct {
	*openRow
	columns map[string]any
}

// hold takes a row whose picture lies in no dataset.
func (e *exportShard) hold(ctx context.Context, r *openRow, location string) error {
	at, err := place.Parse(location)
	if err != nil {
		return err
	}
	e.held = append(e.held, heldRow{r, e.carriedOutcome(r.id.Index).Columns})
	e.places = append(e.places, at)
	if len(e.held) < mostHeld {
		return nil
	}
	return e.flush(ctx)
}

func (e *exportShard) flush(ctx context.Context) error {
	held, places := e.held, e.places
	e.held, e.places = nil, nil
	if len(held) == 0 {
		return nil
	}
	return e.sources.files.Read(ctx, places, func(i int, picture place.Content) error {
		r := held[i]
		held[i] = heldRow{} // so that its picture is freed once it is done
		e.p.monitor.read.Add(int64(len(picture.Bytes)))
		return e.submit(ctx, r.openRow, foundPicture{picture, r.columns}, len(picture.Bytes))
	})
}

// A foundPicture is a body from outside any dataset.
type foundPicture struct {
	place.Content
	columns map[string]any
}

func (f foundPicture) known() row.Outcome                    { return row.Outcome{Columns: f.columns} }
func (f foundPicture) release()                              { f.Release() }
func (f foundPicture) complete(made row.Outcome) row.Outcome { return made }

func (f foundPicture) bytes() ([]byte, *row.Outcome) {
	if f.Cause != "" {
		return nil, &row.Outcome{Status: row.FailedToDownload, Error: f.Cause}
	}
	return f.Bytes, nil
}
