package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/spotcheck"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// warnOfBareBytes speaks of a small size without a unit, which was likely meant as megabytes.
func (c *call) warnOfBareBytes() {
	for _, name := range []string{"max_bandwidth", "max_bytes"} {
		n, err := strconv.Atoi(c.text(name))
		if err == nil && n > 0 && n < 10_000 && !c.has("launch") {
			c.screen.notify(fmt.Sprintf("--%s %d means %[2]d bytes; for megabytes, give --%[1]s %[2]dMB", name, n))
		}
	}
}

// warnOfIdleFilters is for a download. An export does filter the bytes that it keeps.
func (c *call) warnOfIdleFilters(config prepare.Config) {
	if config.DisableAllReencoding && filtersSizes(config) {
		c.screen.notify("--min_image_size, --max_image_area and --max_aspect_ratio do nothing under --disable_all_reencoding, which looks at no picture; " +
			"to filter and still keep the bytes of JPEGs, give --resize_mode no --skip_reencode in its place")
	}
}

// warnOfLostHeaders is for a retry or a repair, whose rows may be refused without them.
func (c *call) warnOfLostHeaders(ctx context.Context, config prepare.Config) {
	state, err := job.Open(ctx, config.OutputFolder, config.S3Endpoint)
	if err != nil || len(config.Header) > 0 || c.has("header") {
		return
	}
	parts, _ := state.Parts(ctx) // the run reports any trouble with them
	var fill job.Pass
	if len(parts) > 0 {
		fill, _ = state.Fill(ctx, parts[len(parts)-1])
	}
	if origin := fill.Origin; len(origin.Headers) > 0 {
		c.screen.notify(fmt.Sprintf("the download sent the headers %s, which are never saved; if they are needed, give them again with --header", strings.Join(origin.Headers, ", ")))
	}
}

// warnOfSamples looks at what a run has stored.
func (c *call) warnOfSamples(ctx context.Context, config prepare.Config) {
	const leastCopies = 3 // fewer are chance, however small the dataset
	if c.screen.quiet {
		return
	}
	found, err := spotcheck.Look(ctx, config.OutputFolder, config.S3Endpoint)
	if err != nil {
		return // the dataset is made; verify is there to find fault with it
	}
	if found.MostCopies >= leastCopies && 100*found.MostCopies > found.Samples {
		limit := strconv.FormatInt(max(found.Samples/100, leastCopies-1), 10)
		c.screen.notify(fmt.Sprintf("one picture makes up %s of the %s looked at (%s), as a host's placeholder would; key %s is one. To count what removing such pictures takes out: %s",
			comma(found.MostCopies), counted(found.Samples, "sample"), percent(found.MostCopies, found.Samples), found.CopyKey,
			datasetOf(config).Command("remove", "--max_repeats", limit, "--dry_run")))
	}
	if extensions := slices.Sorted(maps.Keys(found.Extensions)); len(extensions) > 1 {
		c.screen.notify(fmt.Sprintf("the samples have mixed extensions (%s), and a loader that asks for one skips the others or stops; in webdataset, ask for %q",
			strings.Join(extensions, ", "), strings.Join(extensions, ";")))
	}
	if found.Extensions["avif"] {
		c.screen.notify("some samples are AVIF: " + hint.AVIF)
	}
}

// warnIfSlow is called once by each command that processes pictures.
func (c *call) warnIfSlow() {
	if shortfall := imaging.Shortfall(); shortfall != "" {
		c.screen.notify(shortfall)
	}
}

// warnOfBlockLists tells someone who gives a block list for a dataset with pictures
// that those stay.
func (c *call) warnOfBlockLists(ctx context.Context, config prepare.Config) {
	lists := map[string]string{"hashes": config.BlockHashes, "urls": config.BlockURLs, "hosts": config.BlockHosts}
	maps.DeleteFunc(lists, func(kind, file string) bool {
		isGiven := c.has("block_"+kind) || c.has("config")
		return file == "" || !isGiven
	})
	if len(lists) == 0 || config.IncrementalMode == "overwrite" {
		return
	}
	if dataset, _ := openStored(ctx, datasetOf(config)); dataset.done.Empty() { // errors are left to the run itself
		return
	}
	for _, kind := range slices.Sorted(maps.Keys(lists)) {
		var flags []string
		for _, file := range option.Each(lists[kind]) {
			flags = append(flags, "--"+kind, file)
		}
		c.screen.notify(fmt.Sprintf("--block_%s acts only on new downloads; to take out what is stored already, run: %s",
			kind, datasetOf(config).Command("remove", append(flags, "--allow_unmatched")...)))
	}
}
