package main

import (
	"cmp"
	"fmt"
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

// summary sums up a run. One that failed before doing anything has only its error.
func (s *screen) summary(p worker.Progress, dataset string, err error) {
	if err != nil && p.NewRows == 0 {
		return
	}
	sum := summaryOf(p, dataset, time.Since(s.start).Seconds())
	sum.choice = s.choice
	s.remedies.fill(sum.Causes)
	verb := "download"
	if s.exporting {
		verb = "export"
	}
	var text strings.Builder
	text.WriteString(s.choice.text())
	switch {
	case p.Shards == 0 && err != nil:
		fmt.Fprintf(&text, "No shard is done yet in %s; the finished rows are saved.\n", dataset)
	case p.Rows == 0 && s.choice.keptNone():
		fmt.Fprintf(&text, "No row was kept, so there is nothing to %s.\n", verb)
	case p.Rows == 0 && p.Shards == 0:
		fmt.Fprintf(&text, "No shard was left to do in %s.\n", dataset)
	case s.retrying:
		fmt.Fprintf(&text, "Recovered %s of the %s tried again, and updated %s in %s.\n",
			comma(p.NewSuccesses), counted(p.NewRows, "row"), counted(int64(p.Shards), "shard"), dataset)
	default:
		fmt.Fprintf(&text, "%s from %s (%s); %s done in %s.\n", counted(p.Successes, "image"), counted(p.Rows, "row"),
			percent(p.Successes, p.Rows), counted(int64(p.Shards), "shard"), dataset)
	}
	text.WriteString(s.choice.splitsText())
	if !s.retrying {
		text.WriteString(emptyCaptionsText(p.EmptyCaptions))
	}
	if p.DiskBytes > 0 && !s.retrying {
		fmt.Fprintf(&text, "On disk: %s.\n", byteSize(float64(p.DiskBytes)))
	}
	if p.NewRows > 0 {
		fmt.Fprintf(&text, "This run: %s in %s, %s images/s, %.1f MB/s.\n", counted(p.NewRows, "row"), hint.Span(sum.Seconds),
			comma(int64(float64(p.NewSuccesses)/sum.Seconds)), float64(p.Bytes)/1e6/sum.Seconds)
	} else if p.Rows > 0 {
		fmt.Fprintf(&text, "Nothing was left to %s.\n", verb)
	}
	text.WriteString(speedsText(p.Speeds))
	if s.retrying {
		text.WriteString(s.wholeText())
	} else {
		text.WriteString(causesText(sum.Causes, s.remedies))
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
func (s *screen) wholeText() string {
	if s.whole == nil {
		return ""
	}
	w := s.whole
	return fmt.Sprintf("The whole dataset has %s from %s (%s), in %s.\n%s%s", counted(w.Successes, "image"), counted(w.Rows, "row"),
		percent(w.Successes, w.Rows), diskText(*w), emptyCaptionsText(w.EmptyCaptions), causesText(explainAll(w.Causes), s.remedies))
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

func statusText(s status.Status, remedies remedies) string {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-11s %s\n", label+":", fmt.Sprintf(format, args...))
	}
	total := "a number not yet known"
	if s.ShardsTotal != nil {
		total = comma(int64(*s.ShardsTotal))
	}
	line("dataset", "%s", s.Dataset)
	line("shards", "%s done of %s", comma(int64(s.ShardsDone)), total)
	line("running", "%s, on %s", cmp.Or(s.Running, "none"), counted(int64(s.Workers), "worker"))
	line("missing", "%s", cmp.Or(s.Missing, "none"))
	if s.Unreadable != "" {
		line("unreadable", "%s; to mend that: %s", s.Unreadable, datasetOf(remedies.config).Command("verify", "--repair"))
	}
	for _, work := range s.Unfinished {
		if work != "download" && work != "export" { // which the missing shards show
			line(work, "not finished")
		}
	}
	line("rows", "%s of %s%s", comma(s.Rows), about(!s.TotalExact), comma(max(s.TotalRows, s.Rows)))
	if s.SavedRows > 0 {
		line("saved", "%s%s of those, in unfinished shards", about(s.SavedEstimated), comma(s.SavedRows))
	}
	line("images", "%s (%s)", comma(s.Successes), percent(s.Successes, s.Rows))
	if len(s.SlowHosts) > 0 && s.Usable {
		line("last pass", "%s; the dataset is usable meanwhile", s.SlowHosts)
	} else if len(s.SlowHosts) > 0 {
		line("last pass", "so far %s", s.SlowHosts)
	}
	line("on disk", "%s", diskText(s))
	line("speed", "%s images/s", comma(int64(s.ImagesPerSecond)))
	if s.SecondsLeft != nil {
		line("time left", "%s", hint.Span(*s.SecondsLeft))
	}
	text.WriteString(emptyCaptionsText(s.EmptyCaptions))
	text.WriteString(causesText(explainAll(s.Causes), remedies))
	if s.Resume != "" {
		fmt.Fprintf(&text, "No worker is running. To go on with the %s: %s\n", s.Unfinished[0], s.Resume)
	}
	return printable(text.String())
}

// diskText also gives the size to come, as far as the done shards show it.
func diskText(s status.Status) string {
	text := byteSize(float64(s.DiskBytes))
	switch {
	case s.ShardsUnsized > 0:
		return fmt.Sprintf("%s, besides %s of img2dataset's", text, counted(int64(s.ShardsUnsized), "shard"))
	case s.DiskBytesExpected != nil && !s.Complete:
		return fmt.Sprintf("%s of ~%s", text, byteSize(float64(*s.DiskBytesExpected)))
	}
	return text
}
