// Package likeness looks at stored pictures: it hashes those of a dataset that has no
// phash column, and judges which of those with near hashes are copies.
package likeness

import (
	"bytes"
	"context"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
)

// A Judge compares stored pictures. It is safe for concurrent use.
type Judge struct {
	read func(id uint64) (row.Outcome, error)
}

// NewJudge returns a Judge for the pictures of a dataset with these options. It calls
// read from many goroutines. An outcome with no Image neither goes nor displaces another.
func NewJudge(_ config.Config, read func(id uint64) (row.Outcome, error)) (*Judge, error) {
	return &Judge{read}, nil
}

// Keepers returns, for each picture of a group, the one that stays in its place.
func (j *Judge) Keepers(_ context.Context, group []uint64) ([]uint64, error) {
	keepers := slices.Clone(group)
	first, err := j.read(group[0])
	if err != nil || len(first.Image) == 0 {
		return keepers, err
	}
	for i, id := range group {
		other, err := j.read(id)
		if err != nil {
			return nil, err
		}
		if bytes.Equal(first.Image, other.Image) {
			keepers[i] = group[0]
		}
	}
	return keepers, nil
}
