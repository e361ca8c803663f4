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
func Write(ctx context.Context, d *writer.Dataset, w io.Writer, opts Options) (err error) {
	if opts.Samples < 0 || opts.Samples > maxSamples {
		return fmt.Errorf("a report shows up to %d pictures, not %d; change --samples", maxSamples, opts.Samples)
	}
	p := &page{Options: opts, totals: newTotals(), Location: d.Location()}
	if err := d.AllStats(ctx, p.add); err != nil {
		return err
	}
	samples := cmp.Or(opts.Samples, defaultSamples)
	p.Survey = newSurvey(d, samples, p.totals)
	if len(opts.Where) > 0 && p.Shards > 0 {
		p.Selection, err = selectRows(ctx, d, opts.Where, samples, p.Shards)
		if err != nil {
			return err
		}
		p.Survey.showSelected(ctx, p.Selection.picks)
		p.Survey.samples = 0
	}
	if err := p.Survey.run(ctx, p.sample(maxSurveyRows)); err != nil {
		return err
	}
	p.Survey.examples.complete(ctx, d, p.totals)
	if err := ctx.Err(); err != nil {
		return err
	}
	return template.Must(webpage.New().Funcs(formatters).Parse(pageTemplate)).Execute(w, p)
}
