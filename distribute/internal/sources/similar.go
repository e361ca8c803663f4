package sources

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/worker/looks"
)

// checkSimilar refuses the sources that --split_by similar cannot take.
func checkSimilar(c config.Config, rows int64) error {
	switch {
	case c.SplitBy != config.SplitBySimilar:
	case c.GroupRows:
		return errors.New("--split_by similar cannot compare samples of several pictures; give it a column")
	case rows > similar.MaxClustered:
		return fmt.Errorf("--split_by similar takes at most %d million pictures, and the sources have %d; run remove --duplicates similar on them, and split without it", similar.MaxClustered/1_000_000, rows)
	}
	return nil
}

// findSimilar returns export.SimilarColumn for all the rows of a read: a hash of the key of
// the earliest that each is linked to, so that later rows do not change it.
func (r *reader) findSimilar(ctx context.Context) ([]int64, error) {
	c := r.config
	c.PerceptualHash, c.Measure = []string{row.PHashColumn}, nil
	looker, err := looks.New(c)
	if err != nil {
		return nil, err
	}
	var keys []int64
	var hashes []uint64
	var hashed []int32 // the rows that have one
	s := &scan{reader: r, columns: []string{row.KeyColumn, export.Prefix + row.PHashColumn}, looker: looker, toDecode: c.PerceptualHash}
	s.send = func(columns []arrow.Array, length int) error {
		for i := range length {
			if hash, err := strconv.ParseUint(string(textAt(columns[1], i)), 16, 64); err == nil {
				hashes, hashed = append(hashes, hash), append(hashed, int32(len(keys)))
			}
			keys = append(keys, int64(xxh3.Hash(row.PlainKey(nil, textAt(columns[0], i)))))
		}
		return nil
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	earliest, err := similar.Clusters(ctx, hashes, c.ScratchDir)
	for i, first := range earliest {
		keys[hashed[i]] = keys[hashed[first]]
	}
	return keys, err
}
