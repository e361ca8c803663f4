// Package report describes a dataset in one HTML page that needs no other file
// and loads nothing.
package report

import (
	"cmp"
	"context"
	_ "embed" // for the page
	"fmt"
	"html/template"
	"io"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/webpage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

const (
	// defaultSamples fill a few screens, and make a page of about a megabyte.
	defaultSamples = 120
	// maxSamples keep the page to what a browser opens at once.
	maxSamples = 5000
)

// Options shape a report.
type Options struct {
	// Samples is the number of pictures on the contact sheet; 0 means 120.
	Samples int
	// Where has conditions, all of which the pictures on the sheet meet.
	Where []string
	// Speeds are those of the job at each number of workers.
	Speeds []job.Speed
	// Explain, if set, gives the kind of a cause of failure and what would help.
	Explain func(cause string) (kind, hint string)
}

//go:embed page.html
var pageTemplate string

// Write describes the shards that are done, so it works while a job runs. Totals
// come from every stats file, a selection from every row, and the rest from a bounded
// sample of shards. A shard that cannot be read is named on the page and is no error.
func Write(ctx context.Context, d *writer.Dataset, w io.Writer, opts Options) error {
	if opts.Samples < 0 || opts.Samples > maxSamples {
		return fmt.Errorf("a report shows up to %d pictures, not %d; change --samples", maxSamples, opts.Samples)
	}
	all := newTotals()
	if err := d.AllStats(ctx, all.add); err != nil {
		return err
	}
	p, err := describe(ctx, d, all, opts)
	if err != nil {
		return err
	}
	page, err := webpage.New().Funcs(template.FuncMap{"percent": percent}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, p)
}

func describe(ctx context.Context, d *writer.Dataset, all *totals, opts Options) (_ *page, err error) {
	samples := cmp.Or(opts.Samples, defaultSamples)
	rows := newSurvey(d, samples, all)
	var selected *selection
	if len(opts.Where) > 0 && all.shards > 0 {
		selected, err = selectRows(ctx, d, opts.Where, samples, all.shards)
		if err != nil {
			return nil, err
		}
		rows.showSelected(ctx, selected.picks)
		rows.samples = 0
	}
	if err := rows.run(ctx, all.sample(maxSurveyRows)); err != nil {
		return nil, err
	}
	rows.examples.complete(ctx, d, all)
	p := newPage(d.Location(), all, rows, opts)
	p.Selection = selected
	return p, ctx.Err()
}
