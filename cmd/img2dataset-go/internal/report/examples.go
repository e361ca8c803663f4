package report

import (
	"context"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

const examplesPerCause = 3

// examples has a few URLs for each cause that the page shows.
type examples map[string][]string

// newExamples leaves out removals, whose URLs are not to be passed around.
func newExamples(causes []string) examples {
	e := examples{}
	for _, cause := range causes {
		if !row.IsRemoved(cause) {
			e[cause] = nil
		}
	}
	return e
}

func (e examples) add(rows *ShardRows) {
	if rows.Outcome.Status == writer.Success {
		return
	}
	cause := shorten(rows.Outcome.Error)
	urls, isShown := e[cause]
	if !isShown || len(urls) == examplesPerCause {
		return
	}
	if address := shorten(rows.url()); address != "" && !slices.Contains(urls, address) {
		e[cause] = append(urls, address)
	}
}

// complete reads one more shard for each cause that is too rare to be in the survey.
func (e examples) complete(ctx context.Context, d *writer.Dataset, t *totals) {
	for _, cause := range t.shownCauses() {
		if urls, isShown := e[cause]; !isShown || len(urls) > 0 {
			continue
		}
		// The cause is shown even if its shard cannot be read.
		_ = read(ctx, d, t.causes[cause].first, func(stored *writer.Stored) error {
			rows := NewRows(stored)
			for _, err := range rows.Rows() {
				if err != nil {
					return err
				}
				e.add(rows)
			}
			return nil
		})
	}
}
