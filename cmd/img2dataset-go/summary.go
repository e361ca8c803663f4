package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/status"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A runSummary is the result of a run, and its form under --log_format json.
type runSummary struct {
	Dataset      string      `json:"dataset"`
	Shards       int         `json:"shards"`
	Rows         int64       `json:"rows"`
	Successes    int64       `json:"successes"`
	NewRows      int64       `json:"new_rows"`
	NewSuccesses int64       `json:"new_successes"`
	Bytes        int64       `json:"bytes"`
	DiskBytes    int64       `json:"disk_bytes"`
	Seconds      float64     `json:"seconds"`
	Causes       []explained `json:"causes"`
	Speeds       []job.Speed `json:"speeds,omitempty"`
	// EmptyCaptions counts saved samples.
	EmptyCaptions int64 `json:"empty_captions,omitempty"`
	choice
}

type explained struct {
	Cause     string `json:"cause"`
	Rows      int64  `json:"rows"`
	Kind      string `json:"kind"`
	Retryable bool   `json:"retryable"`
	Hint      string `json:"hint,omitempty"`
	Command   string `json:"command,omitempty"` // the retry that follows the hint
}

// kinds names each row.Kind, in the order of the summary.
func kinds() []string {
	return []string{row.Dead: "dead links", row.Refused: "refusals", row.Ours: "on our side", row.Other: "unusable or filtered", row.Unavailable: "server trouble"}
}

func explain(cause string, rows int64) explained {
	e := row.Explain(cause)
	return explained{Cause: cause, Rows: rows, Kind: kinds()[e.Kind], Retryable: e.Retryable, Hint: e.Hint}
}

// explainAll puts the most frequent cause first.
func explainAll(causes map[string]int64) []explained {
	all := []explained{}
	for cause, rows := range causes {
		all = append(all, explain(cause, rows))
	}
	slices.SortFunc(all, func(a, b explained) int { return cmp.Or(cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Cause, b.Cause)) })
	return all
}

func summaryOf(p worker.Progress, dataset string, seconds float64) runSummary {
	return runSummary{dataset, p.Shards, p.Rows, p.Successes, p.NewRows, p.NewSuccesses, p.Bytes, p.DiskBytes, seconds, explainAll(p.Causes), p.Speeds, p.EmptyCaptions, choice{}}
}

// A recap is what the summary of a run tells besides its Progress.
type recap struct {
	retrying, exporting bool
	choice              choice
	remedies            remedies
	whole               *status.Status // after a retry, which itself covers only some shards
}

// sumUp shows the summary of a supervised run, and then looks at what that has stored.
func (c *call) sumUp(ctx context.Context, config prepare.Config, r recap, p worker.Progress, err error) {
	r.remedies = c.remedies(config)
	c.screen.summary(r, p, config.OutputFolder, err)
	if len(r.choice.Splits) > 0 {
		config.OutputFolder = r.choice.Splits[0].Dataset
	}
	if err == nil && p.NewSuccesses > 0 && !r.retrying {
		c.warnOfSamples(ctx, config)
	}
}

// hasSummary is false of a run that failed before doing anything, which has only its error.
func hasSummary(p worker.Progress, err error) bool { return err == nil || p.NewRows > 0 }

func (s *screen) summary(r recap, p worker.Progress, dataset string, err error) {
	sum := summaryOf(p, dataset, time.Since(s.start).Seconds())
	sum.choice = r.choice
	r.remedies.fill(sum.Causes)
	verb := "download"
	if r.exporting {
		verb = "export"
	}
	var text strings.Builder
	text.WriteString(r.choice.text())
	switch {
	case p.Shards == 0 && err != nil:
		fmt.Fprintf(&text, "No shard is done yet in %s; the finished rows are saved.\n", dataset)
	case p.Rows == 0 && r.choice.keptNone():
		fmt.Fprintf(&text, "No row was kept, so there is nothing to %s.\n", verb)
	case p.Rows == 0 && p.Shards == 0:
		fmt.Fprintf(&text, "No shard was left to do in %s.\n", dataset)
	case r.retrying:
		fmt.Fprintf(&text, "Recovered %s of the %s tried again, and updated %s in %s.\n",
			comma(p.NewSuccesses), counted(p.NewRows, "row"), counted(int64(p.Shards), "shard"), dataset)
	default:
		fmt.Fprintf(&text, "%s from %s (%s); %s done in %s.\n", counted(p.Successes, "image"), counted(p.Rows, "row"),
			percent(p.Successes, p.Rows), counted(int64(p.Shards), "shard"), dataset)
	}
	text.WriteString(r.choice.splitsText())
	if !r.retrying {
		text.WriteString(emptyCaptionsText(p.EmptyCaptions))
	}
	if p.DiskBytes > 0 && !r.retrying {
		fmt.Fprintf(&text, "On disk: %s.\n", byteSize(float64(p.DiskBytes)))
	}
	if p.NewRows > 0 {
		fmt.Fprintf(&text, "This run: %s in %s, %s images/s, %.1f MB/s.\n", counted(p.NewRows, "row"), hint.Span(sum.Seconds),
			comma(int64(float64(p.NewSuccesses)/sum.Seconds)), float64(p.Bytes)/1e6/sum.Seconds)
	} else if p.Rows > 0 {
		fmt.Fprintf(&text, "Nothing was left to %s.\n", verb)
	}
	text.WriteString(speedsText(p.Speeds))
	if r.retrying {
		text.WriteString(wholeText(r.whole, r.remedies))
	} else {
		text.WriteString(causesText(sum.Causes, r.remedies))
	}
	s.result(strings.TrimSpace(text.String()), sum)
}

func emptyCaptionsText(samples int64) string {
	if samples == 0 {
		return ""
	}
	return fmt.Sprintf("The caption is empty in %s.\n", counted(samples, "saved sample"))
}

// wholeText ends the summary of a retry with the figures that status gives.
func wholeText(w *status.Status, remedies remedies) string {
	if w == nil {
		return ""
	}
	return fmt.Sprintf("The whole dataset has %s from %s (%s), in %s.\n%s%s", counted(w.Successes, "image"), counted(w.Rows, "row"),
		percent(w.Successes, w.Rows), diskText(*w), emptyCaptionsText(w.EmptyCaptions), causesText(explainAll(w.Causes), remedies))
}

// causesText lists the main causes of each kind, and then the commands that would help.
func causesText(causes []explained, remedies remedies) string {
	const shown = 4
	var text strings.Builder
	if i := slices.IndexFunc(causes, func(c explained) bool { return c.Cause == row.CausePutOff }); i >= 0 {
		fmt.Fprintf(&text, "Put off for slow hosts, and not asked yet: %s\n", comma(causes[i].Rows))
	}
	for _, kind := range kinds() {
		var lines strings.Builder
		var count, others int
		var rows, rest int64
		for _, c := range causes {
			if c.Kind != kind || c.Cause == row.CausePutOff {
				continue
			}
			rows += c.Rows
			count++
			ourLimit := kind == kinds()[row.Ours] && c.Hint != "" // such a flag is named however rare
			if count > shown && !ourLimit {
				rest += c.Rows
				others++
			} else if c.Hint != "" {
				fmt.Fprintf(&lines, "%12s  %s (see %s)\n", comma(c.Rows), c.Cause, c.Hint)
			} else {
				fmt.Fprintf(&lines, "%12s  %s\n", comma(c.Rows), c.Cause)
			}
		}
		if rest > 0 {
			fmt.Fprintf(&lines, "%12s  of %s\n", comma(rest), counted(int64(others), "other cause"))
		}
		if rows > 0 {
			fmt.Fprintf(&text, "Failed, %s: %s\n%s", kind, comma(rows), &lines)
		}
	}
	return text.String() + remedies.text(causes)
}

func (s *screen) planSummary(location string, m prepare.Manifest) {
	shards := shardset.Span(m.FirstShard, m.Shards).String()
	text := fmt.Sprintf("%s in %s (%s) in %s.", counted(m.Rows, "row"), counted(int64(m.Shards), "shard"), cmp.Or(shards, "none"), location)
	result := map[string]any{"plan": location, "rows": m.Rows, "shards": m.Shards, "range": shards}
	if m.Dropped != nil {
		result["list_rows"] = m.ListRows
		result["dropped"] = m.Dropped
	}
	if m.FurtherTableRows > 0 {
		result["further_table_rows"] = m.FurtherTableRows
	}
	s.result(choiceOf(m).text()+text, result)
}

// speedsText is the scaling test of a job that had several sizes.
func speedsText(speeds []job.Speed) string {
	if len(speeds) < 2 {
		return ""
	}
	var text strings.Builder
	text.WriteString("Speed at each size:\n")
	for _, s := range speeds {
		fmt.Fprintf(&text, "%12s  %s images/s, %.1f MB/s over %s", counted(int64(s.Workers), "worker"),
			comma(int64(math.Round(s.ImagesPerSecond))), s.BytesPerSecond/1e6, hint.Span(s.Seconds))
		if s.WaitingFor != "" {
			text.WriteString(", waiting for " + s.WaitingFor)
		}
		text.WriteString("\n")
	}
	return text.String()
}
