package estimate

import (
	"math"

	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// unreadMargin is the least margin of the rows if files were skipped, however alike
// the others were.
const unreadMargin = 0.01

// A scale turns what the draws came to into totals of the job.
type scale struct {
	config prepare.Config
	sample prepare.Sample
	run    run
	// listRows is the rows before --sample and --max_rows, and share what those leave.
	listRows, share float64
	// fixedRows says that they leave a given number, whatever the list has.
	fixedRows bool
	// marginFactor is 0 if every row was fetched, and above 1 if the
	// job is itself a small sample of the list.
	marginFactor float64
	// perSample is the rows of one sample, which is what the options count: 1 without --group_rows.
	perSample float64
}

func newScale(config prepare.Config, sample prepare.Sample, r run) scale {
	s := scale{config: config, sample: sample, run: r, perSample: 1}
	s.listRows = mean(s.weighted(rowsOf))
	if config.GroupRows {
		samples := 0
		for _, draw := range sample.Draws {
			samples += draw.Rows
		}
		s.perSample = float64(r.Rows) / float64(samples)
	}
	rows := s.listRows
	if config.Sample > 0 && config.Sample < 1 {
		rows *= config.Sample
	}
	for _, most := range []float64{math.Floor(config.Sample), float64(config.MaxRows)} {
		if most > 0 && most*s.perSample < rows {
			rows = most * s.perSample
			s.fixedRows = true
		}
	}
	s.share = rows / s.listRows
	unseen := 1.0
	if !s.skippedFiles() {
		unseen = max(0, 1-float64(r.Rows)/math.Round(s.listRows))
	}
	s.marginFactor = math.Sqrt(unseen + float64(r.Rows)/rows*(1-s.share))
	return s
}

func (s scale) skippedFiles() bool { return s.sample.FilesRead < s.sample.Files }

func rowsOf(m measured) float64 { return m.rows }

// weighted returns each draw's own estimate of a total over the list.
func (s scale) weighted(of func(measured) float64) []float64 {
	totals := make([]float64, len(s.run.draws))
	for i, m := range s.run.draws {
		totals[i] = of(m) * s.sample.Draws[i].Weight
	}
	return totals
}

func (s scale) rows() Figure {
	if s.config.GroupRows { // only the samples were counted
		rows := figureOf(s.weighted(rowsOf)).times(s.share)
		rows.Margin *= s.marginFactor
		return rows
	}
	rows := Figure{Value: s.listRows * s.share}
	if s.fixedRows {
		return rows
	}
	if s.skippedFiles() {
		rows = figureOf(s.weighted(rowsOf)).times(s.share).atLeast(unreadMargin * rows.Value)
	}
	rows.Margin = math.Hypot(rows.Margin, 2*math.Sqrt(rows.Value*(1-s.share))) // a share is taken by chance
	return rows
}

// total estimates the sum, over the job's rows, of something that is measured.
func (s scale) total(of func(measured) float64) Figure {
	totals := s.weighted(of)
	if s.fixedRows || !s.skippedFiles() { // so only the amount for each row is in doubt
		perRow := mean(totals) / s.listRows
		for i, rows := range s.weighted(rowsOf) {
			totals[i] -= perRow * (rows - s.listRows)
		}
	}
	f := figureOf(totals).times(s.share)
	f.Margin *= s.marginFactor
	rows := s.rows()
	return f.atLeast(f.Value * max(s.missed(), rows.Margin/rows.Value))
}

// missed is the share of the rows that may be unlike any in the sample: what n
// rows never show may still be true of 3 in n.
func (s scale) missed() float64 { return min(1, 3/float64(s.run.Rows)*s.marginFactor) }

func (s scale) shards() Figure {
	if s.sample.SharedShards {
		rows, size := s.rows().rounded(), float64(s.config.NumberSamplePerShard)*s.perSample
		return between(math.Ceil(max(rows.Value-rows.Margin, 0)/size), math.Ceil((rows.Value+rows.Margin)/size))
	}
	var shards []float64
	for _, draw := range s.sample.Draws {
		shards = append(shards, draw.Shards)
	}
	f := figureOf(shards)
	if s.skippedFiles() {
		f = f.atLeast(unreadMargin * f.Value)
	} else { // where each file ends was not noted
		f.Margin = float64(s.sample.Files-1) / 2
	}
	f = f.times(s.share)
	if s.fixedRows { // the last one is not full
		f = f.plus(between(0, 1))
	}
	return f
}

// perShard estimates the sum, over the job's shards, of what any shard takes.
func (s scale) perShard(of func(measured) float64) Figure {
	var sum float64
	for _, m := range s.run.draws {
		sum += of(m)
	}
	return s.shards().times(sum / float64(s.run.Shards))
}
