package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

func exportFlags() []flag {
	applies := func(o configOption) bool {
		switch o.Group {
		case "List":
			return !slices.Contains([]string{"url_list", "url_col", "url_template", "fallback_url_col", "split_urls", "scan_list", "bbox_col", "group_rows"}, o.Name)
		case "Metadata":
			return slices.Contains([]string{"extract_exif", "perceptual_hash", "measure", "save_geometry"}, o.Name)
		case "HTTP", "DNS":
			return o.Name == "max_bytes"
		}
		return o.Name != "disable_all_reencoding" && o.Name != "thread_count"
	}
	// These are taken, so that Export can say what to do instead.
	refused := []string{"bbox_col", "block_hashes", "block_hosts", "block_urls"}
	flags := slices.DeleteFunc(configFlags(applies), func(f flag) bool { return f.hidden && !slices.Contains(refused, f.name) })
	for i, f := range flags {
		switch f.name {
		case "output_folder":
			flags[i].initial = ""
		case "save_additional_columns":
			flags[i].initial = "*"
		case "resize_mode":
			flags[i].initial = "border with --image_size, or else no"
		}
	}
	return slices.Concat([]flag{rangeFlag()}, launchFlags(), alias(flags, "output_folder", "output"), screenFlags())
}

func exportDatasets(ctx context.Context, c *call) error {
	config, err := c.exportConfig()
	if err != nil {
		return err
	}
	return c.supervise(ctx, config, distribute.Export, func(progress worker.Progress, err error) {
		if err == nil && progress.NewRows > progress.NewSuccesses {
			c.screen.notify(fmt.Sprintf("%s could not be read or made anew, and stay as failed rows, so their shards are short; an export of %s gives full ones",
				counted(progress.Rows-progress.Successes, "picture"), config.OutputFolder))
		}
		c.sumUp(ctx, config, recap{exporting: true, choice: recordedChoice(ctx, config)}, progress, err)
	})
}

func (c *call) exportConfig() (prepare.Config, error) {
	config := distribute.ExportConfig()
	if len(c.operands) == 0 {
		return config, usagef("give the datasets, pictures, tars or tables to export, as in %s %s", program, c.command.example)
	}
	if !c.has("output_folder") {
		return config, usagef("give the new dataset with --output_folder")
	}
	for _, operand := range c.operands {
		dataset, err := absolute(operand)
		if err != nil {
			return config, err
		}
		config.URLList = append(config.URLList, dataset)
	}
	config.DisableAllReencoding = !c.has("bbox_col") && !slices.ContainsFunc(option.Declared[prepare.Config](), c.changesPictures)
	if c.has("image_size") || c.has("image_height") {
		config.ResizeMode = prepare.DefaultConfig().ResizeMode
	}
	return config, c.apply(&config)
}

// changesPictures reports whether an option was given that has pictures made anew.
func (c *call) changesPictures(o configOption) bool {
	onlyChooses := slices.Contains([]string{"min_image_size", "max_image_area", "max_aspect_ratio"}, o.Name)
	return o.Group == "Pictures" && o.Data && c.has(o.Name) && !onlyChooses
}
