package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/estimate"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
)

// estimateFlags are download's, so that a command line needs only its first word
// changed. Those that say where and how workers run have no effect.
func estimateFlags() []flag {
	matters := func(o configOption) bool {
		tunesFetching := o.Worker && o.Name != "spool_dir"
		return o.Data || tunesFetching || o.Group == "List" || o.Name == "scratch_dir"
	}
	return slices.Concat([]flag{
		count("rows", "rows to fetch; four times as many halve the error bars").withDefault("1000"),
		count("files", "the most files of the list to read; the default is 4 to 25, by their size"),
		jsonFlag(), configFlag(), hidden("range", "IDS"), hidden("detach", ""),
	}, alias(alias(configFlags(matters), "url_list", "input"), "output_folder", "output"), screenFlags())
}

func showEstimate(ctx context.Context, c *call) error {
	config, err := c.newConfig(ctx)
	if err != nil {
		return err
	}
	const leastRows = 25
	opts := estimate.Options{Rows: c.number("rows"), Files: c.number("files"), Run: c.runOptions()}
	opts.Run.Range = "" // it is taken, and has no effect
	if opts.Rows < leastRows {
		return usagef("--rows cannot be %d; error bars need at least %d", opts.Rows, leastRows)
	}
	if c.has("files") && opts.Files < 2 {
		return usagef("--files cannot be %d; error bars need at least 2", opts.Files)
	}
	c.warnIfSlow()
	e, err := estimate.Make(ctx, config, opts)
	if err != nil {
		return err
	}
	if c.has("range") {
		e.Notes = append(e.Notes, "the figures are for the whole list, not for --range")
	}
	if c.on("json") {
		return c.screen.printJSON(e)
	}
	c.screen.result(estimateText(e), e)
	return nil
}

func estimateText(e estimate.Estimate) string {
	var text strings.Builder
	from := "the whole list"
	if e.Sample.FilesRead < e.Sample.ListFiles {
		from = fmt.Sprintf("%d of the list's %s", e.Sample.FilesRead, counted(int64(e.Sample.ListFiles), "file"))
	}
	fmt.Fprintf(&text, "From %s of %s, with 95%% error bars:\n", counted(e.Sample.Rows, "row"), from)
	line := func(label string, f estimate.Figure, format func(float64) string, more string) {
		fmt.Fprintf(&text, "%-12s %s%s\n", label+":", figureText(f, format), more)
	}
	line("rows", e.Rows, wholeNumber, "")
	line("images", e.Images, wholeNumber, " ("+percent(int64(e.Images.Value), int64(e.Rows.Value))+")")
	line("to download", e.DownloadBytes, byteSize, "")
	line("on disk", e.DiskBytes, byteSize, "")
	line("core hours", e.CoreHours, shortNumber, "")
	line("files", e.Files, wholeNumber, "")
	if e.LeastHours != nil {
		fmt.Fprintf(&text, "The limits on rates make it take at least %s.\n", hint.Span(*e.LeastHours*3600))
	}
	if last := e.LastPass; last != nil {
		fmt.Fprintf(&text, "The dataset is usable sooner: on more than %s cores the other rows end first, and a last pass adds those of %s.\n",
			shortNumber(last.AboveCores), last.Host)
	}
	if len(e.Hosts) == 0 {
		text.WriteString("No host has enough rows to set the pace.\n")
	} else {
		text.WriteString("Hosts that will set the pace:\n")
	}
	for _, host := range e.Hosts {
		fmt.Fprintf(&text, "  %s: %s\n", host.Name, hostText(host))
	}
	causes := explainAll(e.Sample.Causes)
	if len(causes) > 0 {
		text.WriteString("Main failures in the sample:\n")
	}
	for _, cause := range causes[:min(len(causes), 3)] {
		fmt.Fprintf(&text, "%8s  %s\n", percent(cause.Rows, e.Sample.Rows), cause.Cause)
	}
	for _, note := range e.Notes {
		fmt.Fprintf(&text, "Note: %s.\n", note)
	}
	return strings.TrimSpace(text.String())
}

func hostText(host estimate.Host) string {
	const exampleRate = 100
	text := figureText(host.Rows, wholeNumber) + " rows, "
	if host.LeastHours != nil {
		text += fmt.Sprintf("at least %s at its rate limit", hint.Span(*host.LeastHours*3600))
	} else {
		text += fmt.Sprintf("%s at %d requests/s", hint.Span(host.Rows.Value/exampleRate), exampleRate)
	}
	if host.SampleRefusals > 0 {
		text += fmt.Sprintf("; it refused %d of %d", host.SampleRefusals, host.SampleRows)
	}
	return text
}

// figureText drops the digits that the margin makes meaningless.
func figureText(f estimate.Figure, format func(float64) string) string {
	if f.Margin == 0 {
		return format(f.Value)
	}
	unit := math.Pow(10, math.Floor(math.Log10(f.Margin))-1)
	return format(math.Round(f.Value/unit)*unit) + " ± " + format(math.Round(f.Margin/unit)*unit)
}

func wholeNumber(x float64) string { return comma(int64(math.Round(x))) }

// shortNumber keeps two digits of a small number.
func shortNumber(x float64) string {
	if x >= 10 || x <= 0 {
		return wholeNumber(x)
	}
	return humanize.FtoaWithDigits(x, 1-int(math.Floor(math.Log10(x))))
}
