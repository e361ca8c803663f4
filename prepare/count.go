package prepare

import (
	"cmp"
	"context"
	"errors"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

// A Count is the Rows that are left after a Step, which is spelled as its flag.
// The first Count is the whole list's, and has none.
type Count struct {
	Step string
	Rows int64
}

// CountRows takes all of a list through the steps that choose its rows, and writes nothing.
// The Counts end in one for each split, and are nil for a download that leaves out no row.
// Like Write, it uses up a pipe.
func CountRows(ctx context.Context, l *List, warn func(string)) (counts []Count, err error) {
	saved := l.config
	defer func() { l.config = saved }()
	l.config.Shuffle = saved.Shuffle && saved.MaxRows > 0 && saved.OnlySplit != "" // else the order changes no count
	if !chooses(l.config) && l.datasets == nil {
		return nil, nil
	}
	space := l.newSpace()
	defer func() { err = cmp.Or(err, space.Close()) }()
	var kept int64
	c, err := l.newChooser(ctx, space, warn, func([]byte) error {
		kept++
		if saved.OnlySplit == "" && kept == saved.MaxRows {
			return errEnough
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = c.run(ctx)
	switch {
	case errors.Is(err, errEnough): // so the steps have not seen all rows
		counts = []Count{{"--max_rows", saved.MaxRows}}
	case err != nil:
		return nil, err
	default:
		counts = c.leftAfterEach()
	}
	splits, _ := config.Splits(saved) // the options are valid
	for i, split := range splits {
		counts = append(counts, Count{"--split " + split.Name, c.split.Rows[i]})
	}
	return counts, nil
}

func (c *chooser) leftAfterEach() []Count {
	rows, dropped := c.counts()
	counts := []Count{{Rows: rows}}
	for _, step := range dropped {
		if step.Step != manifest.SplitStep {
			rows -= step.Rows
			counts = append(counts, Count{"--" + step.Step, rows})
		}
	}
	return counts
}
