package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

// A Count is the Rows that are left after a Step, which is written as its flag.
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
			return errMaxRows
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = c.run(ctx)
	switch {
	case errors.Is(err, errMaxRows): // so the steps have not seen all rows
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

// counts returns, after run, the list's rows and those that each step left out. An export's
// size filters come first, though their rows never reach the chooser.
func (c *chooser) counts() (rows int64, dropped []manifest.Dropped) {
	rows = c.rows
	if c.list.datasets != nil {
		dropped = c.list.datasets.Dropped()
	}
	for _, filter := range dropped {
		rows += filter.Rows
	}
	afterJoins := len(dropped)
	for _, s := range c.steps {
		if s.flag != "" {
			dropped = append(dropped, manifest.Dropped{Step: s.flag, Rows: s.Dropped()})
		}
		if s.flag == "join" {
			afterJoins++
		}
	}
	if c.filter != nil {
		dropped = slices.Insert(dropped, afterJoins, manifest.Dropped{Step: "where", Rows: c.filtered})
	}
	return rows, dropped
}

// progress returns the share of the rows that can still come out which have, or 0 if that is unknown.
func (c *chooser) progress() float64 {
	for _, s := range slices.Backward(c.steps) {
		if share, holdsRows := s.Progress(); holdsRows {
			return share
		}
	}
	return c.shareRead()
}

func (c *chooser) shareRead() float64 {
	rows := c.list.roughRows()
	if rows == 0 {
		return 0
	}
	return min(float64(c.read.rows)/rows, 1)
}

// roughRows is the number of the list's own rows, going by its first files, or 0.
func (l *List) roughRows() float64 {
	var rows float64
	for _, file := range l.first() {
		rows += float64(file.table.Rows)
	}
	return rows * float64(len(l.files)) / float64(len(l.first()))
}

// mostChosen returns about how many rows --top, --sample and --split leave of the list's.
func (l *List) mostChosen(rows int64) int64 {
	leave := func(most int64, share float64) {
		if most > 0 {
			rows = min(rows, most)
		} else if share > 0 {
			rows = int64(float64(rows) * share)
		}
	}
	most, share, _ := config.Top(l.config) // the options are valid
	leave(most, share)
	leave(int64(l.config.Sample), l.config.Sample)
	leave(0, l.splitShare())
	return rows
}

// splitShare is 1 without splits.
func (l *List) splitShare() float64 {
	splits, _ := config.Splits(l.config) // the options are valid
	if splits == nil {
		return 1
	}
	return splits[config.SplitPlace(l.config)].Share
}

// checkShares notices a list that is a sample or a split by the same seed, or what one has left.
func (f *fileSplit) checkShares() {
	options, left := f.list.config, f.listRows
	for _, step := range f.dropped {
		rows := left
		left -= step.Rows
		switch {
		case step.Step == "sample" && options.Sample < 1 && isUnlikely(left, rows, options.Sample):
			f.hooks.Warn(fmt.Sprintf("--sample %v kept %d of %d rows, so these were sampled by this seed before; give another --seed", options.Sample, left, rows))
		case step.Step != manifest.SplitStep || !isUnlikely(left, rows, f.list.splitShare()):
		case options.SplitBy != "":
			f.hooks.Warn(fmt.Sprintf("%s has %d of %d rows, far from its share, as --split_by makes few or large groups; another --seed may do better", options.OnlySplit, left, rows))
		default:
			f.hooks.Warn(fmt.Sprintf("%s has %d of %d rows, so these were split by this seed before, or share their keys; give another --seed", options.OnlySplit, left, rows))
		}
	}
}

func isUnlikely(kept, rows int64, share float64) bool {
	expected := float64(rows) * share
	return math.Abs(float64(kept)-expected) > 6*math.Sqrt(expected)+6
}
