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
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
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
	var keys []int64
	var hashes []uint64
	var hashed []int32 // the rows that have one
	c := r.config
	c.PerceptualHash, c.Measure = []string{row.PHashColumn}, nil
	err := r.readWith(ctx, c, []string{row.KeyColumn, export.Prefix + row.PHashColumn}, []string{row.PHashColumn}, func(columns []arrow.Array, length int) error {
		for i := range length {
			text, _ := column.Cell{Values: columns[1], Row: i}.Text()
			if hash, err := strconv.ParseUint(string(text), 16, 64); err == nil {
				hashes, hashed = append(hashes, hash), append(hashed, int32(len(keys)))
			}
			key, _ := column.Cell{Values: columns[0], Row: i}.Text()
			keys = append(keys, int64(xxh3.Hash(row.PlainKey(nil, key))))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	earliest, err := similar.Clusters(ctx, hashes, c.ScratchDir)
	for i, first := range earliest {
		keys[hashed[i]] = keys[hashed[first]]
	}
	return keys, err
}
