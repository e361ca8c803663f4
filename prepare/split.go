package prepare

import (
	"errors"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
)

// errEnough ends the choosing, once --max_rows rows have been counted or dealt to the splits.
var errEnough = errors.New("enough rows have been chosen")

// addSplit makes the last step, and returns what takes its rows.
func (c *chooser) addSplit(kept choose.Sink) choose.Sink {
	options := c.list.config
	splits, _ := config.Splits(options) // the options are valid
	var shares []float64
	for _, split := range splits {
		shares = append(shares, split.Share)
	}
	c.split = choose.NewSplit(shares, config.SplitPlace(options), options.Seed, func(packed []byte) uint64 { return marksOf(packed).group }, kept)
	c.steps = append(c.steps, step{manifest.SplitStep, c.split})
	var dealt int64
	return func(packed []byte) error {
		dealt++
		err := c.split.Add(packed)
		if err == nil && dealt == options.MaxRows {
			return errEnough
		}
		return err
	}
}

// splitShare is 1 without splits.
func (l *List) splitShare() float64 {
	splits, _ := config.Splits(l.config) // the options are valid
	if splits == nil {
		return 1
	}
	return splits[config.SplitPlace(l.config)].Share
}
