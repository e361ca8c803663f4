package writer

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow/go/v17/arrow"
)

// A Condition is how far a row's stored state can be trusted.
type Condition int

// The conditions.
const (
	// Sound is a failed row, or a picture that is proven right.
	Sound Condition = iota
	// Unchecked is a picture that is there and decodes, but that nothing proves.
	Unchecked
	// Lost is a row that had, or may have had, a picture that is gone or damaged.
	// Its outcome has what is known, such as its hash, and no Image.
	Lost
)

// SalvageOptions give Salvage what the shard's own files may lack.
type SalvageOptions struct {
	// Listed, if set, gives the shard's rows as the plan has them, or nil. It is
	// called only if the shard's own metadata cannot be used.
	Listed func() (*Listed, error)
	// Decodes, if set, reports whether a picture that no checksum vouches for can be decoded.
	Decodes func(picture []byte) bool
}

// Listed is a shard before its download, as in a Shard. Records is read any number of times.
type Listed struct {
	Layout  Layout
	Rows    int
	Schema  *arrow.Schema
	Records iter.Seq2[arrow.Record, error]
}

// Salvaged is what is left of a done shard. Its Layout, Schema, Records and
// outcomes fit a Shard.
type Salvaged struct {
	Layout Layout
	Rows   int
	Schema *arrow.Schema
	// Records yields the rows in the order of the list, any number of times.
	Records iter.Seq2[arrow.Record, error]
	// Pass is the one that is done.
	Pass int
	// Notes tell the user, a line each, what was mended, lost or could not be checked.
	Notes []string

	stored *Stored
	opts   SalvageOptions
}

// Salvage reads what is left of a done shard, and writes nothing. The caller closes it.
func (d *Dataset) Salvage(ctx context.Context, name ShardName, opts SalvageOptions) (*Salvaged, error) {
	stored, err := d.Read(ctx, name, true)
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrDataMissing) {
		stored, err = d.Read(ctx, name, false)
	}
	if err != nil {
		return nil, err
	}
	return &Salvaged{
		Layout: stored.Layout, Rows: stored.Rows, Schema: stored.Schema, Records: stored.Records,
		Pass: stored.Stats.Pass, stored: stored, opts: opts,
	}, nil
}

// Outcome returns what is left of a row. Its Image is valid until the next call.
func (s *Salvaged) Outcome(row int) (Outcome, Condition, error) {
	o, err := s.stored.Outcome(row)
	if err != nil || o.Status != Success || s.stored.withImages {
		return o, Sound, err
	}
	whole, err := s.stored.OutcomeWithImage(row)
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrDataMissing) {
		return o, Lost, nil
	}
	if err == nil && s.opts.Decodes != nil && !s.opts.Decodes(whole.Image) {
		return o, Lost, nil
	}
	return whole, Unchecked, err
}

// Close releases the shard's files.
func (s *Salvaged) Close() error { return s.stored.Close() }
