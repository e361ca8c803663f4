package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// decided returns the outcome of a row that needs nothing from the pass's source of
// bytes. Otherwise its Status is 0.
func (in *input) decided(number int) (row.Outcome, past, error) {
	was, err := in.past(number)
	switch {
	case err != nil:
		return row.Outcome{}, was, err
	case in.marks[number] != "":
		return row.Removed(was.Outcome, in.marks[number]), was, nil
	case !was.wanted:
		return was.Outcome, was, nil
	case was.isNew() && in.banned[number] != "":
		return row.Removed(was.Outcome, in.banned[number]), was, nil
	}
	return row.Outcome{}, was, nil
}

// outcome is what a commit writes of a row. A stored picture leaves only by a removal's mark.
func (in *input) outcome(s *shard, number int) (row.Outcome, error) {
	o, was, err := in.decided(number)
	if o.Status != 0 || err != nil {
		return o, err
	}
	record, ok, err := s.spool.Read(number)
	o = record.Outcome
	if !ok && err == nil {
		o, ok, err = in.supply.ready(number)
	}
	needsOutcome := was.Status == 0 || was.lost
	switch {
	case err != nil:
		return o, err
	case !ok && needsOutcome:
		return o, fmt.Errorf("row %d is not in %s; run the same command again", number, s.spool.Path())
	case !ok: // it came to be wanted by another pass's commit
		return was.Outcome, nil
	}
	if was.lost && o.Status != row.Success {
		in.unrecovered++
	}
	switch {
	case was.cameAgainAs(o):
		return o, nil
	case was.hasPicture():
		return was.Outcome, nil
	case o.Status == row.Success && in.bans.OfHash(o.Hash) != "":
		return row.Removed(o, in.bans.OfHash(o.Hash)), nil
	}
	return o, nil
}

// findUnchanged returns what the pass leaves as it is in a shard, or nil if all of it
// must be written. It reads no stored picture.
func (p *pipeline) findUnchanged(ctx context.Context, s *shard) (_ *writer.Unchanged, err error) {
	if !s.wasSound {
		return nil, nil
	}
	in, err := p.openInput(ctx, s, false)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	sameRows, number := true, 0
	for record, err := range in.records {
		if err != nil {
			return nil, err
		}
		for range record.NumRows() {
			was, wasErr := in.past(number)
			now, nowErr := in.outcome(s, number)
			if err := errors.Join(wasErr, nowErr); err != nil {
				return nil, err
			}
			if was.hasPicture() != (now.Status == row.Success) {
				return nil, nil
			}
			sameRows = sameRows && savedAlike(was.Outcome, now, in.layout)
			number++
		}
	}
	return writer.KeepWhatCan(*in.sound, sameRows), nil
}

// savedAlike reports whether two outcomes with no picture give the same metadata.
func savedAlike(a, b row.Outcome, layout shardfile.Layout) bool {
	if !layout.ResponseDetails {
		b.HTTPStatus, b.Size = a.HTTPStatus, a.Size
	}
	return reflect.DeepEqual(a, b)
}
