package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/report"
	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/status"
	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func showStatus(ctx context.Context, c *call) error {
	s, err := status.Read(ctx, c.datasetOperand(), c.text("s3_endpoint"))
	if err != nil {
		return err
	}
	if c.on("json") {
		return c.screen.printJSON(s)
	}
	config, err := distribute.SavedConfig(ctx, c.datasetOperand(), c.text("s3_endpoint"))
	if err != nil {
		return err
	}
	fmt.Fprint(c.screen.out, statusText(s, c.remedies(config)))
	return nil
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

// conditions returns those of a report, as far as they can be checked without its dataset.
func (c *call) conditions() ([]string, error) {
	given, err := option.ParseSeveral(*c.given["where"])
	if err != nil || slices.Contains(*c.given["where"], "") {
		return nil, usagef("--where takes a condition, as in 'original_width < 200'")
	}
	for _, condition := range option.Each(given) {
		if err := where.Check(condition); err != nil {
			return nil, usagef("--where: %v", err)
		}
	}
	return option.Each(given), nil
}

func writeReport(ctx context.Context, c *call) error {
	conditions, err := c.conditions()
	if err != nil {
		return err
	}
	dataset, err := openStored(ctx, hint.Dataset{Location: c.datasetOperand(), S3Endpoint: c.text("s3_endpoint")})
	if err == nil {
		err = dataset.job.CheckIsDataset(ctx, dataset.done.Len())
	}
	if err != nil {
		return err
	}
	speeds, err := dataset.job.Speeds(ctx)
	if err != nil {
		return err
	}
	var page bytes.Buffer // so that a failure leaves an older report as it was
	err = report.Write(ctx, dataset.shards, &page, report.Options{Samples: c.number("samples"), Where: conditions, Speeds: speeds, Explain: func(cause string) (string, string) {
		explained := explain(cause, 0)
		return explained.Kind, explained.Hint
	}})
	if err != nil {
		return err
	}
	if c.text("output") == "-" {
		_, err = page.WriteTo(c.screen.out)
		return err
	}
	err = os.WriteFile(c.text("output"), page.Bytes(), 0o666)
	if err == nil {
		fmt.Fprintln(c.screen.out, c.text("output"))
	}
	return err
}

func writeIndex(ctx context.Context, c *call) error {
	config := prepare.DefaultConfig()
	config.OutputFolder, config.S3Endpoint = c.datasetOperand(), c.text("s3_endpoint")
	indexed, err := distribute.Index(ctx, config, distribute.Options{Notify: c.screen.notify})
	if err != nil {
		return err
	}
	if c.on("json") {
		return c.screen.printJSON(map[string]any{"shards": indexed.Shards, "samples": indexed.Samples, "empty": indexed.Empty, "unfinished": indexed.Unfinished})
	}
	fmt.Fprintf(c.screen.out, "Wrote sizes.json: %s in %s.\n", counted(indexed.Samples, "sample"), counted(int64(indexed.Shards), "shard"))
	if empty, _ := shardset.Parse(indexed.Empty); !empty.Empty() {
		fmt.Fprintf(c.screen.out, "Empty, which some loaders refuse: %s.\n", empty.Named())
	}
	if unfinished, _ := shardset.Parse(indexed.Unfinished); !unfinished.Empty() {
		fmt.Fprintf(c.screen.out, "Unfinished, and so not in it yet: %s.\n", unfinished.Named())
		c.tellOfUnfinished(ctx, config)
	}
	return nil
}

// stored is a dataset as a command finds it, to report on it or to give advice.
type stored struct {
	shards *writer.Dataset
	job    *job.State
	done   shardset.Set
	tasks  []job.Task // the work that it has left, if findUnfinished has looked
}

func openStored(ctx context.Context, at hint.Dataset) (s stored, err error) {
	s.job, err = job.Open(ctx, at.Location, at.S3Endpoint)
	if err == nil {
		s.shards, err = writer.Open(ctx, at.Location, at.S3Endpoint)
	}
	if err == nil {
		s.done, _, err = job.DoneShards(ctx, s.shards)
	}
	return s, err
}

func findUnfinished(ctx context.Context, at hint.Dataset) (stored, error) {
	left, err := openStored(ctx, at)
	if err == nil {
		left.tasks, err = left.job.Tasks(ctx, left.done)
	}
	return left, err
}

// adviceOnUnfinished names a dataset's unfinished work and the command that ends it. It
// is "" if there is none, or if the dataset cannot be read.
func adviceOnUnfinished(ctx context.Context, config prepare.Config) string {
	left, err := findUnfinished(ctx, datasetOf(config))
	if err != nil || len(left.tasks) == 0 {
		return ""
	}
	task := left.tasks[0]
	lacks := ""
	switch {
	case task.Part == nil:
	case task.Missing.Empty():
		lacks = " but usable, as its last pass has yet to add " + left.job.SlowHosts(ctx, task.PutOff).String()
	default:
		lacks = ", as it lacks " + left.job.Lacks(ctx, task.Missing)
	}
	return fmt.Sprintf("the %s in %s is unfinished%s; to go on: %s", task.Kind.Name(), config.OutputFolder, lacks, left.job.FinishCommand(left.tasks[:1]))
}

func (c *call) tellOfUnfinished(ctx context.Context, config prepare.Config) {
	if advice := adviceOnUnfinished(ctx, config); advice != "" {
		c.screen.notify(advice)
	}
}
